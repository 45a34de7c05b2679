"""The cuda module on a GPU whose software is not as it was built for."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from conftest import BUILD, run, succeed

pytestmark = pytest.mark.usefixtures("gpu")
PACKAGE = {"PYTHONPATH": BUILD / "bindings" / "python"}

FUSED = """
import tenon
f = tenon.compile(lambda x: tenon.tanh(x * 0) + 2)
x = tenon.ones(4, device="cuda")
print([f(x).tolist() for _ in range(4)][-1])
print(*{line.split()[-1] for line in open("/proc/self/maps") if "libnvrtc" in line})
"""


def test_cuda_refuses_a_gpu_that_it_has_no_code_for():
    nothing_loads = {"CUDA_FORCE_PTX_JIT": "1", "CUDA_DISABLE_PTX_JIT": "1", "CUDA_CACHE_DISABLE": "1"}
    assert succeed("examples/first-program", "auto", **nothing_loads) == "8 17 17 39 "
    assert "the module has no code that GPU 0 can run" in run("examples/first-program", "cuda", **nothing_loads).stderr


def test_cuda_opens_cudnn_when_it_is_first_needed_and_works_without(tmp_path):
    script = """
import tenon
is_open = lambda: "libcudnn" in open("/proc/self/maps").read()
x = tenon.ones((2, 8, 8, 8), device="cuda")
print(tenon.sum(x @ x).item(), is_open(), tenon.sum(tenon.conv(x, x[:, :, :3, :3])).item(), is_open())
"""
    assert succeed(sys.executable, "-c", script, **PACKAGE).split() == ["8192.0", "False", "10368.0", "True"]
    (tmp_path / "libcudnn.so.9").write_bytes(b"damaged")
    without = {"LD_LIBRARY_PATH": f"{tmp_path}:{os.environ.get('LD_LIBRARY_PATH', '')}"}
    assert succeed(sys.executable, "-c", script, **PACKAGE, **without).split()[1:] == ["False", "10368.0", "False"]


def fused_steps(folder, **environment):
    """Runs the script, and gives the number of fused kernels that ran, and NVRTC's libraries."""
    values, libraries = succeed(
        sys.executable, "-c", FUSED, TENON_TRACE=folder / "t", TENON_CACHE_DIR="", **PACKAGE, **environment
    ).splitlines()
    assert values == "[2.0, 2.0, 2.0, 2.0]"
    names = [event["name"] for event in json.loads((folder / "t").read_text())]
    return names.count("fused"), sorted(map(Path, libraries.split()))


def test_cuda_finds_nvrtcs_builtins_beside_it_and_does_without_fusion_if_they_are_damaged(tmp_path):
    count, [builtins, nvrtc] = fused_steps(tmp_path)
    assert (count, "builtins" in builtins.name) == (4, True)
    name = ".".join(builtins.name.split(".")[:4])  # As in libnvrtc-builtins.so.13.0.

    moved = {"LD_PRELOAD": shutil.copy(nvrtc, tmp_path)}
    shutil.copy(builtins, tmp_path / name)
    count, libraries = fused_steps(tmp_path, **moved)
    assert (count, {library.parent for library in libraries}) == (4, {tmp_path})

    (tmp_path / name).write_bytes(b"damaged")
    assert fused_steps(tmp_path, **moved, LD_LIBRARY_PATH=tmp_path)[0] == 0
