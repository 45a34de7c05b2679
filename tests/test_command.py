import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from accuracy import require_close
from conftest import BUILD, run, succeed
from consumers import COMPILER, FIRST_OUTPUT, TOOLS, bare

FAULTY = BUILD / "tests" / "libtenon-backend-faulty.so"


def backends(**environment):
    return {entry["name"]: entry for entry in json.loads(succeed("cli/tenon", "backends", "--json", **environment))}


def refusal(name, **environment):
    """Why a backend cannot be used, having seen that it is refused each time and that others still work."""
    listed = backends(**environment)
    assert (listed[name]["usable"], listed["cpu"]["usable"]) == (False, True)
    assert listed[name]["reason"] in succeed("cli/tenon", "backends", **environment)
    assert succeed("examples/first-program", f"{name},{name},cpu", **environment) == FIRST_OUTPUT
    return listed[name]["reason"]


def test_help_version_and_misuse():
    assert "conform" in succeed("cli/tenon", "--help")
    assert re.fullmatch(r"tenon \d+\.\d+\.\d+\n", succeed("cli/tenon", "--version"))
    for arguments in ([], ["frobnicate"], ["conform"], ["backends", "--xml"]):
        result = run("cli/tenon", *arguments)
        assert (result.returncode, result.stdout) == (2, "")
        assert "--help" in result.stderr


def test_backends_lists_devices_memory_dtypes_and_libraries():
    listed = backends(TENON_BACKEND_PATH=str(BUILD / "tests"))
    assert [device["name"] for device in listed["mock"]["devices"]] == ["mock:0", "mock:1"]
    cpu = listed["cpu"]
    kibibytes = int(bare("grep", "MemTotal", "/proc/meminfo").split()[1])
    assert cpu["devices"][0]["memory"] == pytest.approx(kibibytes * 1024, rel=0.01)
    assert len(cpu["dtypes"]) == 15
    assert list((TOOLS.parent / "conda-meta").glob(f"libhwy-{cpu['libraries']['Highway']}*"))


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("abi", "it has ABI 0 and this Tenon has 2; rebuild it"),
        ("duplicate", "<backend, faulty, 0> is registered twice"),
        ("startup-throws", "it threw while it loaded: the licence file is missing"),
        ("initialiser-throws", "a static initialiser threw: the licence file is missing"),
        ("factory-throws", "it failed to start: the licence file is missing"),
        ("no-device", "it finds no device"),
    ],
)
def test_a_faulty_module_is_refused(fault, words):
    assert words in refusal("faulty", TENON_BACKEND_PATH=str(FAULTY.parent), PLANTED_FAULT=fault)


def test_a_module_names_the_library_that_it_misses(tmp_path):
    bare(TOOLS / "patchelf", "--add-needed", "libabsent.so.1", shutil.copy(FAULTY, tmp_path))
    assert "it needs libabsent.so.1, which was not found" in refusal("faulty", TENON_BACKEND_PATH=str(tmp_path))


def test_a_module_under_another_name_is_refused(tmp_path):
    shutil.copy(FAULTY, tmp_path / "libtenon-backend-other.so")
    assert "registers no backend named 'other'" in refusal("other", TENON_BACKEND_PATH=str(tmp_path))


def test_a_missing_module_names_the_folders_searched(tmp_path):
    result = run("cli/tenon", "conform", "tpu", TENON_BACKEND_PATH=str(tmp_path))
    assert result.returncode == 1
    assert re.search(f"no module libtenon-backend-tpu.so in .*{tmp_path}, .*/tenon-backends;", result.stderr)


def test_a_path_is_not_a_device():
    result = run("cli/tenon", "conform", "../x")
    assert result.returncode == 1
    assert "'../x' is not a device" in result.stderr


@pytest.mark.parametrize(
    ("driver", "status", "words"),
    [
        (0, 35, "no NVIDIA driver is installed; install one"),  # cudaErrorInsufficientDriver
        (12040, 35, "supports CUDA 12.4, and this module needs 13; update the driver"),
        (13000, 100, "finds no GPU; check CUDA_VISIBLE_DEVICES"),  # cudaErrorNoDevice
    ],
)
def test_cuda_says_what_it_lacks(cuda_module, tmp_path, driver, status, words):
    (tmp_path / "runtime.cpp").write_text(
        f'extern "C" int cudaGetDeviceCount(int*) {{ return {status}; }}\n'
        f'extern "C" int cudaDriverGetVersion(int* version) {{ return *version = {driver}, 0; }}\n'
    )
    bare(COMPILER, "-shared", "-fPIC", tmp_path / "runtime.cpp", "-o", tmp_path / "runtime.so")
    assert words in refusal("cuda", LD_PRELOAD=str(tmp_path / "runtime.so"))


def conform_with(fault, *options):
    """The exit status, the report, and the ops that it marks as failed."""
    result = run("cli/tenon", "conform", "faulty", *options, PLANTED_FAULT=fault)
    return result.returncode, result.stdout, set(re.findall(r"^(\w+) +failed$", result.stdout, re.MULTILINE))


@pytest.mark.parametrize(
    ("fault", "op", "words"),
    [("rounding", "copyCast", "bfloat16"), ("overrun", "relu", "guard bytes"), ("stride", "negative", "strides")],
)
def test_conform_catches_a_planted_fault(fault, op, words):
    status, report, failed = conform_with(fault)
    assert (status, op in failed, "add" in failed and fault != "rounding") == (1, True, False)
    assert words in report


def test_conform_catches_errors_in_small_results_only_if_strict():
    status, _, failed = conform_with("small-results", "--strict")
    assert (status, failed) == (1, {"softmax", "matmul"})
    assert conform_with("small-results")[::2] == (0, set())


@pytest.mark.parametrize(
    ("op", "work"),
    [("softmax", "tenon.softmax(x.to('float16'))"), ("matmul", "x[:2] @ x[:2]"), ("", "tenon.exp(x)")],
)
def test_so_does_check_mode(op, work):
    script = f"import tenon; x = tenon.full(1 << 15, 0.01, device='faulty'); {work}"
    planted = {"PLANTED_FAULT": "small-results", "TENON_BACKEND_PATH": FAULTY.parent}
    planted["PYTHONPATH"] = BUILD / "bindings" / "python"
    succeed(sys.executable, "-c", script, TENON_CHECK="1", **planted)
    result = run(sys.executable, "-c", script, TENON_CHECK="strict", **planted)
    assert re.findall(r"(\w+): on faulty it differs", result.stderr) == ([op] if op else [])


def test_so_do_the_benchmarks():
    case = {"op": "softmax", "device": "faulty", "dtype": "float16", "to": "float16", "shape": [2, 1 << 15]}
    case |= {"axes": [], "threads": 1, "weights": "", "folder": ""}
    planted = {"PLANTED_FAULT": "small-results", "TENON_BACKEND_PATH": FAULTY.parent}
    result = subprocess.run(
        [BUILD / "benchmarks/bench"], input=json.dumps(case).encode(), env=planted, capture_output=True
    )
    assert (result.returncode, result.stderr) == (1, b"bench: the result is wrong\n")
    with pytest.raises(AssertionError):
        require_close(np.zeros(4096), np.full(4096, 2**-12), 5e-2)


def test_storage_alone_gives_views_and_casts_and_is_no_pass(tmp_path):
    status, report, failed = conform_with("no-kernels")
    assert (status, failed) == (3, set())
    assert re.search(r"^copyCast +native$", report, re.MULTILINE)
    assert re.search(r"^matmul +unsupported$", report, re.MULTILINE)
    storage_alone = {"PLANTED_FAULT": "no-kernels", "TENON_BACKEND_PATH": str(FAULTY.parent)}
    succeed("tests/conformance", "--device", "faulty", "[copyCast]~[hard],[creation],[views]", **storage_alone)
    np.save(tmp_path / "in.npy", [1.5, 2, 300])
    files = tmp_path / "in.npy", tmp_path / "out.npy"
    succeed("cli/tenon", "convert", *files, "--dtype", "uint8", "--backend", "faulty", **storage_alone)
    assert np.load(files[1]).tolist() == [1, 2, 255]


def test_the_environment_switches_the_trace_on(tmp_path):
    succeed("examples/first-program", TENON_TRACE=str(tmp_path / "trace.json"))
    names = [event["name"] for event in json.loads((tmp_path / "trace.json").read_text()) if event["ph"] == "X"]
    assert [name for name in names if name != "copyCast"] == ["matmul", "multiply", "add"]


def test_the_environment_switches_check_mode_on(device, weights):
    succeed("examples/vad", "--weights", weights, "--backend", device, TENON_CHECK="1")
    planted = {"PLANTED_FAULT": "rounding", "TENON_CHECK": "1"}
    result = run("tests/conformance", "--device", "faulty", "[census]", **planted)
    assert "copyCast: on faulty it differs from reference" in " ".join(result.stdout.split())
