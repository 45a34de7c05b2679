"""The programs of compat/, which never change once released, against an installation."""

import re
import shutil
import sys
from pathlib import Path

import pytest
import tenon
from conftest import BUILD, ROOT, succeed
from consumers import COMPILER, TOOLS, bare, flags_for

COMPAT = ROOT / "tests" / "compat"
PROGRAMS = sorted(path for path in COMPAT.glob("*/*.*") if path.suffix != ".hpp")


@pytest.mark.parametrize("source", PROGRAMS, ids=lambda path: str(path.relative_to(COMPAT)))
def test_a_released_program_still_works(source, prefix, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(source.parent / "stored", tmp_path / "stored"))
    if source.suffix == ".py":
        succeed(sys.executable, source, PYTHONPATH=BUILD / "bindings" / "python")
    elif source.suffix == ".sh":
        bare(shutil.which("bash"), source, PATH=prefix / "bin")
    else:
        flags = flags_for(prefix, "tenon-onnx")
        if source.suffix == ".c":
            compiler = [Path(COMPILER).with_name("gcc"), "-std=c11", "-pedantic-errors"]
            flags.remove("-std=c++20")
        else:
            compiler = [COMPILER, "-DFMT_HEADER_ONLY", "-idirafter", TOOLS.parent / "include"]
        bare(*compiler, "-Wall", "-Wextra", source, *flags, "-o", tmp_path / "program")
        bare(tmp_path / "program")


def words_in(pattern):
    return {word for path in COMPAT.glob(pattern) for word in re.findall(r"\w+", path.read_text())}


def test_they_name_every_cpp_function(prefix):
    headers = [*prefix.glob("include/tenon/*.hpp"), *prefix.glob("include/tenon/[io][op]*/*.hpp")]
    text = re.sub(r"namespace detail \{.*?\n\}", "", "".join(path.read_text() for path in headers), flags=re.DOTALL)
    offered = set(re.findall(r"TENON_API [^(;{]* (\w+)\(", text))
    assert {"matmul", "loadRaw", "threadCount"} <= offered
    assert offered - words_in("*/*.?pp") == set()


def test_they_name_every_c_function_and_constant(prefix):
    text = "".join(path.read_text() for path in prefix.glob("include/tenon/*.h"))
    offered = set(re.findall(r"\b(tenon_\w+)\(", text) + re.findall(r"\b(TENON_\w+) =", text))
    assert {"tenon_model_run", "TENON_OK"} <= offered
    assert offered - words_in("*/*.c") == set()


def test_they_name_all_of_the_python_package():
    scopes = [tenon, tenon.onnx, tenon.onnx.Model, tenon.onnx.Port, tenon.Tensor, tenon.TensorFile, tenon.Generator]
    offered = {name for scope in scopes for name in dir(scope) if not name.startswith("_")}
    assert offered - words_in("*/*.py") == set()
