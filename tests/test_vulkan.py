"""The vulkan backend on lavapipe, a device in software. With a GPU, the `device` fixture runs the other tests on it."""

import json
import sys

import pytest
from conftest import BUILD, ROOT, run, succeed
from consumers import COMPILER, bare

ENVIRONMENT = ROOT / ".env"
SHARDS = 6


@pytest.fixture(autouse=True)
def lavapipe(monkeypatch):
    if not (BUILD / "tenon-backends" / "libtenon-backend-vulkan.so").exists():
        pytest.skip("the vulkan module is not built")
    monkeypatch.setenv("VK_DRIVER_FILES", str(next(ENVIRONMENT.glob("share/vulkan/icd.d/lvp_*.json"))))
    monkeypatch.setenv("GALLIVM_PERF", "nopt")  # Most shaders run once, on a few elements.
    monkeypatch.setenv("MESA_SHADER_CACHE_DIR", str(BUILD / "kernel-cache"))
    monkeypatch.setenv("PYTHONPATH", str(BUILD / "bindings" / "python"))


def validated(program, *arguments, **environment):
    """Runs a program under the validation layers, which must be there and have nothing to say."""
    result = run(
        program,
        *arguments,
        VK_LAYER_PATH=str(ENVIRONMENT / "share" / "vulkan" / "explicit_layer.d"),
        LD_LIBRARY_PATH=str(ENVIRONMENT / "lib"),
        VK_INSTANCE_LAYERS="VK_LAYER_KHRONOS_validation",
        VK_LAYER_VALIDATE_SYNC="1",
        VK_LOADER_DEBUG="layer",
        **environment,
    )
    assert result.returncode == 0, result.stdout[-8000:] + result.stderr[-2000:]
    assert 'Inserted device layer "VK_LAYER_KHRONOS_validation"' in result.stderr
    assert "Validation " not in result.stdout, result.stdout[:8000]
    return result.stdout


def python(script, **environment):
    return succeed(sys.executable, "-c", f"import numpy as np, pytest, tenon\n{script}", **environment)


@pytest.mark.parametrize("shard", range(SHARDS))
def test_conformance(shard):
    options = "--order", "decl", "--shard-count", SHARDS, "--shard-index", shard
    validated("tests/conformance", "--device", "vulkan", "~[large]", *options)


def test_a_real_model(silero):
    validated("tests/models", "--device", "vulkan")


def test_conformance_with_staging_and_the_least_that_a_device_may_offer():
    tests = "[copyCast]~[large],[streams]~[large],[index],[sort],*65537*,a compiled decoder*"
    validated("tests/conformance", "--device", "vulkan", tests, TENON_VULKAN_DISABLE="limits,matrices,unified")


def test_grids_and_allocations_keep_to_the_least_limits():
    script = """
count = 65535 * 128 + 77  # More threads than one dispatch has.
x = tenon.asarray(np.arange(count + 1, dtype="i4"), device="vulkan")
assert np.array_equal((x[1:][::-1] + 1)[::-1].to("cpu"), np.arange(2, count + 2))
assert np.array_equal(tenon.take(x, x[::-1], axis=0).to("cpu"), np.arange(count + 1)[::-1])
with pytest.raises(MemoryError):
    tenon.zeros(2**30 + 1, dtype="uint8", device="vulkan")
assert x[-1].item() == count
"""
    python(script, TENON_VULKAN_DISABLE="limits,unified")


def test_a_device_without_float64_stores_and_casts_it_and_refuses_its_arithmetic():
    script = """
x = tenon.asarray(np.array([0.1, 1e300]), device="vulkan")
assert x.to("float32").tolist() == [np.float32(0.1), np.inf]
assert tenon.exp(x.to("float32"))[0].item() == pytest.approx(np.exp(0.1))
for op, call in {"add": lambda: x + x, "sum": lambda: tenon.sum(x), "matmul": lambda: x @ x}.items():
    with pytest.raises(NotImplementedError, match=f"{op}: it needs float64 arithmetic, which llvmpipe"):
        call()
"""
    python(script, TENON_VULKAN_DISABLE="float64")


def test_a_list_passes_over_a_software_device_and_auto_ignores_it():
    listed = json.loads(succeed("cli/tenon", "backends", "--json"))
    assert "llvmpipe" in next(each for each in listed if each["name"] == "vulkan")["devices"][0]["description"]
    script = "print(*(tenon.zeros(1, device=name).device for name in ('vulkan', 'vulkan,cpu', 'auto')))"
    assert python(script, CUDA_VISIBLE_DEVICES="").split() == ["vulkan:0", "cpu", "cpu"]


@pytest.mark.parametrize(
    ("environment", "words"),
    [
        ({"VK_DRIVER_FILES": "/absent.json"}, "no Vulkan driver finds a device; install"),
        ({"TENON_VULKAN_DISABLE": "doubles"}, "it takes any of float64,limits,matrices,unified"),
    ],
)
def test_it_says_what_is_missing(environment, words):
    assert words in run("examples/first-program", "vulkan", **environment).stderr
    assert succeed("examples/first-program", "vulkan,cpu", **environment)


def shim_of(name, folder, *flags):
    bare(COMPILER, "-shared", "-fPIC", *flags, ROOT / "tests" / "programs" / name, "-o", folder / "shim.so")
    return folder / "shim.so"


def test_it_says_that_a_driver_is_too_old(tmp_path):
    refused = run("examples/first-program", "vulkan", LD_PRELOAD=shim_of("old_driver.cpp", tmp_path))
    assert "lacks Vulkan 1.3; update the driver" in refused.stderr


@pytest.mark.parametrize("function", ["vkQueueSubmit", "vkWaitSemaphores"])
def test_a_program_survives_a_lost_device(function, tmp_path):
    shim = shim_of("losing.cpp", tmp_path, f"-DFUNCTION={function}")
    script = f"""
import ctypes
x = tenon.ones(4, device="vulkan")
f = tenon.compile(lambda x: tenon.softmax(x + 1) @ x)
for _ in range(3):
    assert f(x).item() == 1
ctypes.CDLL({str(shim)!r}).loseDevice()
for call in (lambda: f(x).item(), lambda: x + x, lambda: tenon.synchronize("vulkan"), x.tolist):
    with pytest.raises(RuntimeError, match="the device was lost"):
        call()
del x, f
print((tenon.ones(2, device="cpu") * 2).tolist())
"""
    assert python(script, LD_PRELOAD=str(shim)) == "[2.0, 2.0]\n"
