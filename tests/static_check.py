"""The static libraries, built with MiniLM's operators alone. `./dev release-check` runs this."""

import os
import re
import shutil
import subprocess
from functools import partial
from pathlib import Path

import minilm
import numpy as np
import onnx
import pytest
from conftest import BUILD, ROOT, run, succeed
from consumers import TOOLS, bare, meson
from onnx_graphs import make_model

STATIC_BUILD = ROOT / "build-static"
PROGRAMS = ROOT / "tests" / "programs"
SYSTEM_LIBRARY = r"lib(c|m|dl|rt|pthread|stdc\+\+|gcc_s)\.so"


@pytest.fixture(scope="module")
def search_path(tmp_path_factory: pytest.TempPathFactory) -> str:
    """pkg-config's, for a new installation and the libraries that it needs."""
    operators = re.findall(r"(?m)^operator: (\S+)", succeed("cli/tenon", "show", minilm.fetch().model))
    options = ["-Dstatic=true", f"-Donnx_operators={','.join(operators)}", "-Dauto_features=disabled"]
    options += [f"-D{feature}=enabled" for feature in ("highway", "safetensors", "npz", "dlpack", "onnx")]
    layout = ["--libdir=lib", "-Dpkgconfig.relocatable=true"]
    succeed(TOOLS / "meson", "setup", "--reconfigure", STATIC_BUILD, ROOT, *options, *layout)
    succeed(TOOLS / "ninja", "-C", STATIC_BUILD, "-j", os.cpu_count(), "static-libraries")
    stage = tmp_path_factory.mktemp("static")
    succeed(TOOLS / "meson", "install", "-C", STATIC_BUILD, "--no-rebuild", "--tags", "devel", "--destdir", stage)
    return f"{next(stage.rglob('pkgconfig'))}:{os.environ['PKG_CONFIG_PATH']}"


def link(source: Path, package: str, search_path: str, folder: Path) -> Path:
    flags = bare(TOOLS / "pkg-config", "--cflags", "--libs", package, PKG_CONFIG_PATH=search_path).split()
    bare(TOOLS / "g++", source, *flags, "-o", folder / "program")
    return folder / "program"


@pytest.fixture(scope="module")
def run_model(search_path: str, tmp_path_factory: pytest.TempPathFactory) -> Path:
    return link(PROGRAMS / "run_model.cpp", "tenon-onnx-static", search_path, tmp_path_factory.mktemp("run-model"))


def test_a_stripped_program_that_runs_minilm_is_under_8_mb(run_model: Path, tmp_path: Path) -> None:
    program = tmp_path / "stripped"
    bare("strip", "-o", program, run_model)
    minilm.require_agreement(partial(bare, program), tmp_path)

    # The environment has no archives of fmt, Highway, miniz or zlib, so their shared libraries count too.
    paths = dict(re.findall(r"(\S+) => (\S+)", bare("ldd", program)))
    assert not [name for name in paths if "tenon" in name]
    libraries = [Path(path) for name, path in paths.items() if not re.match(SYSTEM_LIBRARY, name)]
    sizes = {file.name: file.stat().st_size for file in [program, *libraries]}
    print(sizes)
    assert sum(sizes.values()) < 8e6


def test_an_operator_that_was_left_out_is_refused_by_name(run_model: Path, tmp_path: Path) -> None:
    names = ["Relu", "Flatten", "Frobnicate"]
    nodes = [onnx.helper.make_node(name, ["x"], [name]) for name in names]
    onnx.save(make_model(nodes, {"x": np.ones(1, "f4")}, names), tmp_path / "model.onnx")
    message = run(run_model, tmp_path / "model.onnx", "unused", "unused").stderr
    assert re.search("Relu.*this build of Tenon left the operator out", message)
    assert re.search("Flatten.*this build of Tenon left the operator out", message)
    assert re.search("Frobnicate.*Tenon does not have this operator", message)


def test_the_code_of_what_was_left_out_is_dropped(run_model: Path) -> None:
    in_a_full_build = bare("nm", "--demangle", BUILD / "libtenon.so.0", BUILD / "onnx" / "libtenon-onnx.so.0")
    in_the_program = bare("nm", "--demangle", run_model)
    assert "::loadReshape(" in in_the_program
    # A neighbour of that operator, one of another family, and an op that only such an operator calls.
    for name in ("::loadTrilu(", "::loadStft(", "tenon::einsum("):
        assert name in in_a_full_build
        assert name not in in_the_program


def test_an_application_registers_its_own_backend_before_main(search_path: str, tmp_path: Path) -> None:
    program = link(PROGRAMS / "own_backend.cpp", "tenon-static", search_path, tmp_path)
    assert bare(program, "cpu") == succeed("tests/own-backend", "cpu")

    refused = subprocess.run(
        [program, "mock"], capture_output=True, text=True, env={"TENON_BACKEND_PATH": BUILD / "tests"}
    )
    assert "a static Tenon loads no modules" in refused.stderr


def test_meson_links_it(search_path: str, tmp_path: Path) -> None:
    shutil.copy(PROGRAMS / "run_model.cpp", tmp_path)
    (tmp_path / "meson.build").write_text(
        "project('user', 'cpp')\n"
        "executable('program', 'run_model.cpp', dependencies: dependency('tenon-onnx-static'))\n"
    )
    meson("setup", tmp_path / "build", tmp_path, PKG_CONFIG_PATH=search_path, CXX=TOOLS / "g++")
    meson("compile", "-C", tmp_path / "build")
    minilm.require_agreement(partial(bare, tmp_path / "build" / "program"), tmp_path)
