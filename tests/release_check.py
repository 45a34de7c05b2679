"""The slow checks of `./dev release-check`. They build Tenon anew in other ways, and set it beside its peers."""

import contextlib
import os
import re
import shutil
import tarfile
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, run, succeed
from consumers import FIRST_OUTPUT, FIRST_PROGRAM, TOOLS, bare, flags_for, meson, with_cmake, with_pkg_config
from test_docs import PAGES, samples

FIRST_RELEASE = "60a4794"
# No optional feature. fmt is the system's, or else the wrap's.
# Each file is compiled alone, which shows that it includes what it uses.
PLAIN = ["-Dauto_features=disabled", "-Dwerror=true", "-Dunity=off"]
SYSTEM = {"PKG_CONFIG": shutil.which("pkg-config", path="/usr/bin") or TOOLS / "pkg-config"}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    succeed(TOOLS / "meson", "dist", "-C", BUILD, "--no-tests", "--allow-dirty", "--formats", "gztar")
    with tarfile.open(max((BUILD / "meson-dist").glob("*.tar.gz"), key=lambda file: file.stat().st_mtime)) as archive:
        archive.extractall(folder, filter="data")
    [source] = folder.iterdir()
    layout = [f"--prefix={folder / 'first'}", "--libdir=lib", "-Dpkgconfig.relocatable=true"]
    meson("setup", source / "build", source, *PLAIN, *layout, **SYSTEM)
    meson("install", "-C", source / "build")
    shutil.rmtree(source)
    return (folder / "first").rename(folder / "moved")


@pytest.mark.parametrize("build", [with_pkg_config, with_cmake])
def test_the_archive_builds_and_installs(prefix, tmp_path, build):
    assert bare(build(prefix, FIRST_PROGRAM, tmp_path), "cpu") == FIRST_OUTPUT


def test_it_is_a_meson_subproject(tmp_path):
    shutil.copy(FIRST_PROGRAM, tmp_path / "main.cpp")
    (tmp_path / "meson.build").write_text(
        "project('user', 'cpp', default_options: 'cpp_std=c++20')\n"
        "executable('program', 'main.cpp', dependencies: dependency('tenon'))\n"
        "executable('static-program', 'main.cpp', dependencies: dependency('tenon-static'))\n"
    )
    (tmp_path / "subprojects").mkdir()
    (tmp_path / "subprojects" / "tenon.wrap").write_text(
        f"[wrap-git]\nurl = {ROOT.as_uri()}\nrevision = HEAD\n\n[provide]\ndependency_names = tenon\n"
    )
    meson("setup", tmp_path / "build", tmp_path, "--force-fallback-for=tenon", **SYSTEM)
    meson("compile", "-C", tmp_path / "build")
    for program in ("program", "static-program"):
        assert bare(tmp_path / "build" / program, "cpu") == FIRST_OUTPUT


def test_a_c_program_that_was_built_against_the_first_release_runs_unchanged(tmp_path):
    source, old, new = tmp_path / "source", tmp_path / "old", tmp_path / "new"
    succeed(shutil.which("git"), "clone", "--quiet", ROOT, source)
    succeed(shutil.which("git"), "-C", source, "checkout", "--quiet", FIRST_RELEASE)
    features = [f"-D{name}=enabled" for name in ("safetensors", "dlpack", "onnx")]  # The program only links with it.
    quick = ["-Dauto_features=disabled", "-Doptimization=0", f"--prefix={old}", "--libdir=lib"]
    succeed(TOOLS / "meson", "setup", source / "build", source, *quick, *features)
    succeed(TOOLS / "meson", "install", "-C", source / "build")
    flags = [flag for flag in flags_for(old, "tenon-onnx") if flag != "-std=c++20"]
    flags.append(f"-Wl,-rpath-link,{TOOLS.parent / 'lib'}")
    bare(TOOLS / "gcc", ROOT / "tests/compat/0.1/api.c", *flags, "-o", tmp_path / "program")

    succeed(TOOLS / "python", ROOT / "tools/package.py", "install", new)
    shutil.rmtree(old)
    new.rename(old)
    with contextlib.chdir(shutil.copytree(ROOT / "tests/compat/0.1/stored", tmp_path / "stored")):
        bare(tmp_path / "program", LD_LIBRARY_PATH=old / "lib")


# Another C++ library comes first: NumPy loads one for itself, and PyTorch loads one for the whole process.
SCRIPT = """
import ctypes, pathlib, sys
ctypes.CDLL("libstdc++.so.6", getattr(ctypes, sys.argv[2]))
import numpy, tenon
try:
    tenon.ones(2) + tenon.ones(3)
except ValueError:
    print("refused")
assert tenon.__file__.startswith(sys.prefix)
tenon.save(sys.argv[1], {"x": numpy.eye(2, dtype="f4") * 3}, compress=True)
x = tenon.load(sys.argv[1], device="auto")["x"]
print(numpy.asarray(x @ x).tolist())
print(tenon.backend_names())
assert tenon.all(tenon.ones((256, 256)) @ tenon.ones((256, 256)) == 256)
print(pathlib.Path("/proc/self/maps").read_text())
"""


def installed(requirement, folder):
    """What the script prints, in a new virtual environment with that requirement."""
    succeed(TOOLS / "python", "-m", "venv", folder / "venv")
    succeed(folder / "venv/bin/pip", "install", requirement)
    for scope in ("RTLD_LOCAL", "RTLD_GLOBAL"):
        output = bare(folder / "venv/bin/python", "-I", "-c", SCRIPT, folder / "x.npz", scope)
        assert output.startswith("refused\n[[9.0, 0.0], [0.0, 9.0]]")
        assert ("'cuda'" in output) == bool(shutil.which("nvcc"))
    return output


def test_the_wheel_runs_on_its_own_libraries(tmp_path):
    wheel = succeed(ROOT / "dev", "wheel").splitlines()[-1]
    assert "-cp312-abi3-manylinux" in wheel
    assert "site-packages/tenon/lib/tenon-runtime/libtenon-hwy" in installed(wheel, tmp_path)
    package = next(tmp_path.glob("venv/lib/*/site-packages/tenon"))
    assert (package / "_core.pyi").exists()
    assert list(package.parent.glob("tenon_runtime-*.dist-info/licenses/libhwy/*"))
    binaries = list(package.rglob("*.so*"))
    needed = {name for binary in binaries for name in bare(TOOLS / "patchelf", "--print-needed", binary).split()}
    for name in needed - {binary.name for binary in binaries}:
        assert re.match(r"lib(c|m|dl|rt|pthread|cu\w+|nvrtc)\.so|ld-linux", name)


def test_onnx_models_match_their_peers():
    files = (ROOT / f"tests/onnx_{name}.py" for name in ("peers", "modules", "newest"))
    succeed(ROOT / ".cache/peers/bin/pytest", *files, PYTHONPATH=ROOT / "benchmarks")


def test_generated_text_matches_transformers():
    succeed(ROOT / ".cache/peers/bin/pytest", ROOT / "tests/generate_peers.py")


def test_gguf_files_match_llama_cpp():
    succeed(ROOT / ".cache/peers/bin/pytest", ROOT / "tests/gguf_peers.py")


def test_the_samples_that_need_pytorch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "".join(samples(page, "python with torch") for page in PAGES)
    succeed(ROOT / ".cache/peers/bin/python", "-c", code, PYTHONPATH=BUILD / "bindings" / "python")
    assert (tmp_path / "model.onnx").exists()


def test_the_manual_builds():
    index = Path(succeed(ROOT / "dev", "docs").splitlines()[-1])
    for name in ("tenon::onnx::Model", "tenon_model_open", "tenon.softmax"):
        assert name in index.with_name("searchindex.js").read_text()


def test_the_static_libraries() -> None:
    succeed(TOOLS / "pytest", ROOT / "tests/static_check.py")


def test_triton_and_ray() -> None:
    succeed(ROOT / "dev", "deployment")


def test_aarch64() -> None:
    succeed(ROOT / "dev", "cross")


def test_every_kind_of_model_survives_failing_allocations():
    succeed(TOOLS / "pytest", "-n2", ROOT / "tests/test_strain.py", TENON_ALL_WORKLOADS="1")


def test_many_random_graphs():
    succeed(TOOLS / "pytest", "-n2", ROOT / "tests/test_random_graphs.py", TENON_RANDOM_GRAPHS="5000")


def test_unchanged_code_passes_the_linter_too():
    succeed(ROOT / "dev", "lint", "--all")


def test_threads_do_not_race():
    succeed(ROOT / "dev", "sanitize", "thread")


def test_pip_builds_it_from_git_with_the_systems_compiler(tmp_path, monkeypatch):
    """If the wraps are out of reach, after the one command that the error gives."""
    tools = [Path(found).parent for name in ("micromamba", "nvcc") if (found := shutil.which(name))]
    monkeypatch.setenv("PATH", os.pathsep.join(["/usr/bin", "/bin", *map(str, tools)]))
    for name in ("CXX", "CPPFLAGS", "LDFLAGS", "PKG_CONFIG_PATH"):
        monkeypatch.delenv(name)
    requirement = f"git+{ROOT.as_uri()}"
    succeed(TOOLS / "python", "-m", "venv", tmp_path / "venv")
    first = run(tmp_path / "venv/bin/pip", "install", requirement)
    if first.returncode != 0:
        [command] = re.findall(r"micromamba create .*", first.stderr)
        succeed("/bin/sh", "-c", command)
    installed(requirement, tmp_path)
