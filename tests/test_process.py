"""Tenon within a process's limits, and at its end."""

import ctypes
import os
import resource
import shutil
import subprocess
import sys
import textwrap

import numpy as np
import onnx
import pytest
import tenon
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
@pytest.mark.parametrize(
    ("threads", "work", "expected"),
    [
        (4, "tenon.add(image, image, out=image)", 2),
        (4, "tenon.matmul(matrix, matrix, out=product)", 256),
        (1, "tenon.matmul(tall, matrix[0], out=column)", 256),
        (1, "tenon.conv(image[:, :, :8, :8], image[0, :, :3, :3][None])", 16 * 9),
    ],
)
def test_an_op_without_address_space_fails_and_then_works(threads, work, expected):
    script = f"""
        import re, resource, numpy, tenon
        tenon.set_thread_count({threads})
        shapes = (1, 16, 256, 256), (256, 256), (256, 256), (4096, 256), 4096
        image, matrix, product, tall, column = (tenon.asarray(numpy.ones(shape, "f4")) for shape in shapes)
        used = int(re.search(r"VmSize:\\s+(\\d+)", open("/proc/self/status").read())[1]) << 10
        resource.setrlimit(resource.RLIMIT_AS, (used + (128 << 10), -1))
        try:
            {work}
        except MemoryError:
            print("refused")
        resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
        print(numpy.unique({work}).tolist())
    """
    assert python(script).split() == ["refused", f"[{expected:.1f}]"]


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


def test_onednn_keeps_no_cache_of_its_own():
    assert tenon.all(tenon.ones((64, 64)) @ tenon.ones((64, 64)) == 64)
    capacity = ctypes.c_int(-1)
    ctypes.CDLL("libdnnl.so.3").dnnl_get_primitive_cache_capacity(ctypes.byref(capacity))
    assert capacity.value == 0


@pytest.mark.uninstrumented
def test_shapes_that_never_come_again_leave_little_memory_behind():
    script = """
        import os, tenon
        def resident():
            return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGESIZE")
        weight = tenon.ones((128, 512), device="cpu")
        tenon.ones((1200, 128), device="cpu") @ weight
        before = resident()
        for rows in range(1, 1201):
            tenon.ones((rows, 128), device="cpu") @ weight
        print(resident() - before)
    """
    assert int(python(script)) < 40 << 20  # Keeping the code of each would take over 400 MB.


@pytest.mark.uninstrumented
def test_a_product_runs_on_a_thread_with_a_small_stack():
    script = """
        import threading, tenon
        threading.stack_size(128 << 10)
        x = tenon.ones((64, 64))
        threading.Thread(target=lambda: print((x.T @ x)[0, 0].item())).start()
    """
    assert python(script) == "64.0\n"
