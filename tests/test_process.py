"""Tenon within a process's limits, and at its end."""

import os
import resource
import shutil
import subprocess
import sys
import textwrap

import numpy as np
import onnx
import pytest
from conftest import BUILD, succeed
from onnx.helper import make_node as node
from onnx_graphs import make_model

PACKAGE = {"PYTHONPATH": BUILD / "bindings" / "python"}


def python(script, **environment):
    return succeed(sys.executable, "-c", textwrap.dedent(script), **PACKAGE, **environment)


@pytest.mark.uninstrumented
def test_a_model_that_outgrows_the_address_space_is_an_error(tmp_path):
    x = np.zeros(96_000_000, "f4")
    onnx.save(make_model([node("Neg", ["w"], ["y"])], {}, ["y"], {"w": x}), tmp_path / "m.onnx")

    def command(name, kibibytes):
        limit = (kibibytes << 10,) * 2
        arguments = [BUILD / "cli/tenon", name, tmp_path / "m.onnx"]
        return subprocess.run(
            arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, limit), capture_output=True, text=True
        )

    assert "Tenon can run it" in command("show", 300_000).stdout  # It reads no weight.
    for kibibytes in (300_000, 500_000, 700_000):
        result = command("run", kibibytes)
        assert (result.returncode, "out of memory" in result.stderr) == (1, True), result.stderr
    (tmp_path / "m.onnx").unlink()


@pytest.mark.uninstrumented
@pytest.mark.parametrize("room", [128 << 10, 3 << 20, 6 << 20])
@pytest.mark.parametrize(
    ("work", "expected"),
    [
        ("tenon.add(image, image, out=image2)", 2),
        ("tenon.matmul(matrix, matrix, out=product)", 256),
        ("tenon.matmul(tall, matrix[0], out=column)", 256),
        ("tenon.conv(image[:, :, :8, :8], image[0, :, :3, :3][None])", 16 * 9),
    ],
)
def test_an_op_short_of_address_space_is_right_or_refused_and_then_works(room, work, expected):
    script = f"""
        import re, resource, numpy, tenon
        tenon.set_thread_count(4)
        shapes = (1, 16, 256, 256), (1, 16, 256, 256), (256, 256), (256, 256), (4096, 256), 4096
        image, image2, matrix, product, tall, column = (tenon.asarray(numpy.ones(shape, "f4")) for shape in shapes)
        used = int(re.search(r"VmSize:\\s+(\\d+)", open("/proc/self/status").read())[1]) << 10
        resource.setrlimit(resource.RLIMIT_AS, (used + {room}, -1))
        try:
            first = {work}
        except MemoryError:
            first = None
        resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
        print("refused" if first is None else numpy.unique(first).tolist())
        print(numpy.unique({work}).tolist())
    """
    first, second = python(script).split()
    assert second == f"[{expected:.1f}]"
    assert first in ({second} if "add" in work else {second, "refused"})  # A sum needs no memory, and so no thread.


def test_idle_threads_sleep_and_callers_share_them():
    script = """
        import os, threading, time, numpy, tenon
        def workers():
            names = (open(f"/proc/self/task/{t}/comm").read() for t in os.listdir("/proc/self/task"))
            return sum(name.strip() == "tenon" for name in names)
        tenon.set_thread_count(3)
        x, right = tenon.ones((512, 512)), []
        callers = [
            threading.Thread(target=lambda: right.extend(bool(tenon.all(x @ x == 512)) for _ in range(20)))
            for _ in range(4)
        ]
        [caller.start() for caller in callers]
        [caller.join() for caller in callers]
        for _ in range(40):
            time.sleep(0.25)
            others = (t for t in os.listdir("/proc/self/task") if int(t) != os.getpid())
            if (states := {open(f"/proc/self/task/{t}/stat").read().split()[2] for t in others}) == {"S"}:
                break
        print(sum(right), 2 <= workers() < max(3, len(os.sched_getaffinity(0))), *states)
    """
    assert python(script, OMP_WAIT_POLICY="active").split() == ["80", "True", "S"]


@pytest.mark.parametrize(
    "work",
    [
        "x @ x",
        "tenon.compile(lambda y: (time.sleep(0.001), y + 1)[1])(x)",
        "numpy.asarray(x).sum(), x.dtype, x.tolist()",
        "tenon.load(path)",
        "model.run({'x': numpy.ones((64, 3), 'f2')})",
    ],
)
def test_python_ends_while_daemon_threads_are_in_ops(work, tmp_path):
    np.save(tmp_path / "x.npy", np.ones(1 << 20))
    onnx.save(make_model([node("Neg", ["x"], ["y"])], {"x": np.ones((1, 3), "f4")}, ["y"]), tmp_path / "m.onnx")
    script = f"""
        import threading, time, numpy, tenon
        x, path, model = tenon.ones((300, 300)), "{tmp_path}/x.npy", tenon.onnx.Model("{tmp_path}/m.onnx")

        def work():
            while True:
                {work}

        class Slow:  # Keeps the interpreter ending for long enough that each thread finds it so.
            def __del__(self, sleep=time.sleep):
                sleep(0.1)

        import sys, types
        sys.modules["slow"] = types.ModuleType("slow")
        sys.modules["slow"].keep = Slow()
        for _ in range(3):
            threading.Thread(target=work, daemon=True).start()
        time.sleep(0.05)
        print("done")
    """
    assert python(script) == "done\n"


@pytest.mark.parametrize(
    ("quota", "variables", "expected"),
    [
        ("50000 100000", {}, 1),
        ("150000 100000", {}, 2),
        ("max 100000", {}, 1024),
        ("50000 100000", {"OMP_NUM_THREADS": "2"}, 2),
    ],
)
def test_the_default_thread_count_keeps_to_a_containers_quota(quota, variables, expected, tmp_path):
    unshare = [shutil.which("unshare"), "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode != 0:
        pytest.skip("this system has no user namespaces")
    (tmp_path / "cpu.max").write_text(quota)
    report = "import tenon; print(tenon.thread_count())"
    script = f'mount --bind "$0" /sys/fs/cgroup && exec "$1" -c "{report}"'
    output = succeed(*unshare, "sh", "-c", script, tmp_path, sys.executable, **PACKAGE, **variables)
    assert int(output) == (expected if variables else min(expected, len(os.sched_getaffinity(0))))
