"""pytest runs the Catch2 suites, and tries the programs as a user would."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[1]
# A bundle is laid out as a build folder is.
BUILD = Path(os.environ.get("TENON_BUILD") or (ROOT / "build" if (ROOT / "dev").exists() else ROOT))
CUDA_MODULE = BUILD / "tenon-backends" / "libtenon-backend-cuda.so"
os.environ.setdefault("TENON_CACHE_DIR", str(BUILD / "kernel-cache"))  # Not the user's own.
sys.path.insert(0, str(BUILD / "bindings" / "python"))


online = pytest.mark.skipif(bool(os.environ.get("HF_HUB_OFFLINE")), reason="the models cannot be downloaded")


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="fail, rather than skip, without a GPU")


def pytest_configure(config):
    config.addinivalue_line("markers", "uninstrumented: measures memory, which a sanitizer swells")


def run(program, *arguments, **environment):
    command = [BUILD / program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env={**os.environ, **environment})


def succeed(program, *arguments, **environment):
    result = run(program, *arguments, **environment)
    assert result.returncode == 0, result.stdout[-8000:] + result.stderr
    return result.stdout


def run_measured(program, *arguments):
    """Its result, and its peak megabytes. A child's peak starts at its parent's, so a small process stands between."""
    script = "import resource as r, subprocess, sys; subprocess.run(sys.argv[1:]); print(r.getrusage(-1).ru_maxrss)"
    result = run(sys.executable, "-c", script, BUILD / program, *arguments)
    return result, int(result.stdout.split()[-1]) / 1000


@pytest.fixture(autouse=True)
def same_samples_whichever_other_tests_run(request, monkeypatch):
    if isinstance(getattr(request.module, "RANDOM", None), np.random.Generator):
        monkeypatch.setattr(request.module, "RANDOM", np.random.default_rng(1))


def require_device(request, name, devices):
    result = run("examples/first-program", devices)
    if result.returncode != 0:
        if request.config.getoption("gpu"):
            pytest.fail(f"--gpu was given, and {name} is not usable: {result.stderr}", pytrace=False)
        pytest.skip("no usable GPU")


@pytest.fixture(scope="session")
def gpu(request):
    require_device(request, "cuda", "cuda")


@pytest.fixture(scope="session")
def vulkan_gpu(request):
    require_device(request, "vulkan", "vulkan,vulkan")  # A list passes over a software device.


@pytest.fixture(params=["reference", "cpu", "mock", "cuda", "vulkan"])
def device(request, monkeypatch):
    monkeypatch.setenv("TENON_BACKEND_PATH", str(BUILD / "tests"))
    if needed := {"cuda": "gpu", "vulkan": "vulkan_gpu"}.get(request.param):
        request.getfixturevalue(needed)
    return request.param


@pytest.fixture(scope="session")
def cuda_module():
    if not CUDA_MODULE.exists():
        pytest.skip("the CUDA module is not built; `./dev build` builds it where there is nvcc")


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """An installation of what is built. `./dev install` would build more, while other tests use the build."""
    folder = tmp_path_factory.mktemp("installation")
    succeed(sys.executable, ROOT / "tools" / "package.py", "install", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="session")
def silero():
    if not (data := os.environ.get("TENON_TEST_DATA")):
        pytest.skip("TENON_TEST_DATA is not set")
    return Path(data) / "silero"


@pytest.fixture(scope="session")
def weights():
    if data := os.environ.get("TENON_TEST_DATA"):
        return Path(data) / "silero" / "silero_vad_16k.safetensors"
    return Path(succeed(sys.executable, ROOT / "tools" / "fetch_weights.py").strip())
