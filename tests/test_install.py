import re
import shutil
import sys
import tomllib
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, run, succeed
from consumers import COMPILER, FIRST_OUTPUT, FIRST_PROGRAM, TOOLS, bare, meson, with_cmake, with_pkg_config


@pytest.fixture(scope="module")
def example_backend(prefix, tmp_path_factory):
    """The folder of its module, which is built with hidden visibility, --as-needed and link-time optimisation."""
    source = shutil.copytree(ROOT / "examples" / "backend", tmp_path_factory.mktemp("outside") / "backend")
    options = ["-Db_lto=true", "-Db_lto_threads=2", "-Db_asneeded=true", "-Dwerror=true"]
    meson("setup", source / "build", source, *options, PKG_CONFIG_PATH=prefix / "lib" / "pkgconfig")
    meson("compile", "-C", source / "build")
    return source / "build"


def test_the_installation_has_the_modules_that_were_built(prefix):
    built = {module.name for module in (BUILD / "tenon-backends").glob("*.so")}
    assert {module.name for module in prefix.glob("lib/tenon-backends/*.so")} == built


@pytest.mark.parametrize("build", [with_pkg_config, with_cmake])
def test_the_first_program_builds_against_a_moved_installation(prefix, tmp_path, build):
    program = build(prefix, FIRST_PROGRAM, tmp_path)
    assert bare(program, "cpu") == FIRST_OUTPUT
    assert str(ROOT) not in bare("ldd", program)


def test_a_program_builds_against_the_build_folder(tmp_path):
    flags = bare(TOOLS / "pkg-config", "--cflags", "--libs", "tenon-onnx", PKG_CONFIG_PATH=BUILD / "meson-uninstalled")
    headers = [f"-includetenon/{name}" for name in ("onnx.hpp", "onnx.h", "tenon.h", "cuda.hpp")]
    bare(TOOLS / "g++", FIRST_PROGRAM, *headers, *flags.split(), "-o", tmp_path / "program")
    assert bare(tmp_path / "program", "cpu") == FIRST_OUTPUT


def test_a_release_build_has_no_assertions_of_the_standard_library(prefix):
    assert "__glibcxx_assert_fail" not in succeed(shutil.which("nm"), "--dynamic", prefix / "lib" / "libtenon.so")


def test_the_library_is_small_and_exports_only_its_api(prefix):
    library = prefix / "lib" / "libtenon.so"
    assert library.stat().st_size < 8e6
    names = succeed(
        shutil.which("nm"), "--dynamic", "--defined-only", "--extern-only", "--demangle", "--just-symbols", library
    )
    assert "tenon::matmul(" in names
    foreign = r"^(?!tenon_|((typeinfo|typeinfo name|vtable) for )?tenon::).+|^tenon::(?:cpu|reference|io)::.+"
    assert re.findall(foreign, names, re.MULTILINE) == []


def test_the_cpu_installation_is_under_15_mb(prefix: Path) -> None:
    """With ONNX, the command and the headers; without the modules, the conformance suite and the C++ library."""
    runtime = prefix / "lib" / "tenon-runtime"
    loaded = {Path(path).name for path in re.findall(r"=> (\S+)", bare("ldd", prefix / "bin" / "tenon"))}
    libraries = [file for file in runtime.iterdir() if file.name in loaded - {"libstdc++.so.6", "libgcc_s.so.1"}]
    assert {file.name.split(".")[0] for file in libraries} == {"libfmt", "libhwy", "libminiz", "libz"}
    apart = {runtime, prefix / "lib" / "tenon-backends", prefix / "lib" / "tenon-conformance"}
    own = [file for file in prefix.rglob("*") if file.is_file() and not file.is_symlink() and file.parent not in apart]
    assert sum(file.stat().st_size for file in own + libraries) < 15e6


def test_a_program_that_uses_cpu_loads_no_nvidia_library(prefix, tmp_path):
    program = with_pkg_config(prefix, FIRST_PROGRAM, tmp_path)
    bare(program, "cpu", LD_DEBUG="files", LD_DEBUG_OUTPUT=tmp_path / "log")
    loaded = set(re.findall(r"file=(\S+)", next(tmp_path.glob("log.*")).read_text()))
    assert "libtenon.so.0" in loaded
    assert not [name for name in loaded if re.search("libcu|libnv|tenon-backend", name)]


def test_an_application_registers_a_backend_and_an_op(prefix, example_backend, tmp_path):
    options = ["-O1", "-flto", "-fvisibility=hidden", "-Wl,--as-needed", "-pthread"]
    program = with_pkg_config(prefix, ROOT / "tests" / "programs" / "own_backend.cpp", tmp_path, *options)
    for _ in range(20):
        assert bare(program, "example", TENON_BACKEND_PATH=example_backend).splitlines() == [
            "203103",
            "80",
            "app.stamp: the backend reference has no kernel for float32",
            "commitRegistrations: <app.stamp, cpu, 11> is registered twice",
            "203",
        ]


def test_cpu_conforms(prefix):
    report = bare(prefix / "bin" / "tenon", "conform", "cpu", "--strict")
    assert re.search(r"^matmul +native", report, re.MULTILINE)
    assert " 0 failed, 0 unsupported or skipped" in report


def test_the_example_backend_conforms(prefix, example_backend):
    report = bare(prefix / "bin" / "tenon", "conform", "example", TENON_BACKEND_PATH=example_backend)
    ways = dict(re.findall(r"^(\w+) +(native|composed)$", report, re.MULTILINE))
    assert {ways[op] for op in ("copyCast", "add", "where", "sum", "argmax", "matmul", "gather", "scatter")} == {
        "native"
    }
    assert {ways[op] for op in ("softmax", "cumsum", "argsort", "normal", "linear", "conv", "rnn")} == {"composed"}


def test_the_voice_detector_runs_on_the_example_backend(example_backend, weights):
    def stretches(backend):
        output = bare(
            BUILD / "examples/vad", "--weights", weights, "--backend", backend, TENON_BACKEND_PATH=example_backend
        )
        return re.findall(r"Speech:.*", output)

    assert stretches("example") == stretches("cpu") != []


def test_the_c_example_compiles_as_c11(prefix, tmp_path):
    flags = bare(TOOLS / "pkg-config", "--cflags-only-I", "--libs", "tenon", PKG_CONFIG_PATH=prefix / "lib/pkgconfig")
    options = ["-std=c11", "-Wall", "-Wextra", "-pedantic-errors", "-Werror", "-o", tmp_path / "classify"]
    bare(Path(COMPILER).with_name("gcc"), ROOT / "examples" / "classify.c", *options, *flags.split())
    assert bare(tmp_path / "classify", "cpu") == "0.269 0.731\n0.881 0.119\n"


def test_every_c_function_is_exported(prefix):
    declared = re.findall(r"^\w.* (tenon_\w+)\(", (prefix / "include/tenon/tenon.h").read_text(), re.MULTILINE)
    exported = succeed(shutil.which("nm"), "--dynamic", "--defined-only", prefix / "lib" / "libtenon.so")
    assert set(declared) == set(re.findall(r" T (tenon_\w+)", exported)) != set()


def test_the_installation_has_the_licences_of_what_it_bundles(prefix):
    licences = prefix / "share" / "licenses" / "tenon"
    texts = {folder.name: "".join(file.read_text() for file in folder.iterdir()) for folder in licences.iterdir()}
    owners = {"libstdc++": "gcc", "libgcc_s": "gcc", "libz": "libzlib", "libvulkan": "libvulkan-loader"}
    for library in (prefix / "lib" / "tenon-runtime").iterdir():
        name = library.name.split(".")[0]
        assert texts.get(owners.get(name, name)) or texts[name.lower().removeprefix("lib")]
    assert "GNU GENERAL PUBLIC LICENSE" in texts["gcc"] and "RUNTIME LIBRARY EXCEPTION" in texts["gcc"]


def test_one_error_lists_all_that_pip_would_lack(tmp_path):
    arguments = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["meson-python"]["args"]["setup"]
    nothing_found = {"PKG_CONFIG": "false", "CMAKE": "false"}
    result = run(TOOLS / "meson", "setup", tmp_path, ROOT, "--wrap-mode=nofallback", *arguments, **nothing_found)
    [missing] = re.findall(r"ERROR: .*Tenon needs (.*), which", result.stdout)
    assert {"fmt>=9", "libhwy>=1.2", "miniz>=3", "nlohmann_json>=3.11"} <= set(missing.split(", "))
    assert f'micromamba create --yes --prefix "{sys.prefix}/tenon-deps"' in result.stdout


@pytest.mark.parametrize(("listed", "expected"), [("8.9\n6.1\n7.5\n8.9", ["75", "89"]), ("6.1", []), ("No driver", [])])
def test_a_build_passes_over_gpus_that_nvcc_does_not_know(tmp_path, listed, expected):
    for name, text in {"nvidia-smi": listed, "nvcc": "sm_75\nsm_89\nsm_90"}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\necho '{text}'\n")
        (tmp_path / name).chmod(0o755)
    assert succeed(ROOT / "backends/cuda/native_archs", "nvcc", PATH=f"{tmp_path}:/usr/bin:/bin").split() == expected
