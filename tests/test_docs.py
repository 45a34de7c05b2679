"""Runs the samples of the README and the docs; docs/contributing.md has the rules."""

import re
import shutil
import sys
import textwrap
from pathlib import Path

import numpy as np
import onnx
import pytest
import safetensors.numpy
from conftest import BUILD, ROOT, succeed
from consumers import COMPILER, bare, flags_for

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUN_KINDS = "cpp", "cpp at file scope", "c", "python", "python with torch", "sh"


def fences(page):
    """Each is what follows the backticks, and the code."""
    found = re.findall(r"^ *```(.+?)\n(.*?)^ *```$", page.read_text(), re.DOTALL | re.MULTILINE)
    return [(kind, textwrap.dedent(code)) for kind, code in found]


def samples(page, wanted):
    return "".join(code for kind, code in fences(page) if kind == wanted)


def pages_with(*kinds):
    pages = [page for page in PAGES if any(samples(page, kind) for kind in kinds)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


@pytest.fixture(autouse=True)
def among_the_files_that_samples_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = onnx.load(ROOT / "tests/compat/0.1/stored/affine.onnx")
    model.graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.FLOAT  # ONNX Runtime needs it.
    onnx.save(model, "model.onnx")
    np.save("x.npy", np.ones((2, 3), "f4"))
    weights = {"head.weight": np.eye(3, dtype="f4")}
    np.savez("model.npz", **weights)
    safetensors.numpy.save_file(weights, "model.safetensors")


def test_every_fence_is_of_a_known_kind_and_excerpts_are_current():
    for page in PAGES:
        for kind, code in fences(page):
            if " from " in kind:
                source = (ROOT / kind.partition(" from ")[2]).read_text()
                assert [line for line in code.splitlines() if line.strip() not in source] == []
            else:
                assert kind in (*RUN_KINDS, "text", "json", "toml", "dockerfile")


def test_links_lead_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            headings = re.findall(r"^#+ (.*)", (page.parent / (file or page.name)).read_text(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            assert not anchor or anchor in anchors, f"{page.name} links to {file}#{anchor}"


def test_the_readme_lists_every_page():
    listed = re.findall(r"\]\((docs/[\w-]+\.md)\)", PAGES[0].read_text().split("\n## Docs\n")[1].split("\n## ")[0])
    assert sorted(ROOT / page for page in listed) == PAGES[1:]


def test_the_table_of_environment_variables_is_whole():
    folders = "backends", "bindings", "cli", "core", "graph", "io", "onnx", "ops", "registry"
    code = "".join(file.read_text() for folder in folders for file in (ROOT / folder).rglob("*.cpp"))
    listed = re.findall(r"^\| `(\w+)`", (ROOT / "docs" / "environment.md").read_text(), re.MULTILINE)
    assert set(listed) == set(re.findall(r'"((?:TENON|OMP)_[A-Z_]+)"', code))


@pages_with("cpp", "cpp at file scope")
def test_cpp(page, prefix):
    source = body = samples(page, "cpp")
    if "int main" not in body:
        includes = "".join(re.findall(r"#include.*\n", body))
        source = (
            f"#include <iostream>\n#include <tenon/tenon.hpp>\n{includes}using namespace tenon;\n"
            f"{samples(page, 'cpp at file scope')}int main() {{\n{body.replace(includes, '')}}}\n"
        )
    Path("main.cpp").write_text(source)
    bare(COMPILER, "main.cpp", *flags_for(prefix, "tenon-onnx"))
    assert bare("./a.out") == samples(page, "text")


@pages_with("c")
def test_c(page, prefix):
    Path("main.c").write_text(f"#include <stdio.h>\n#include <tenon/tenon.h>\nint main(void) {{{samples(page, 'c')}}}")
    bare(Path(COMPILER).with_name("gcc"), "main.c", *flags_for(prefix, "tenon"))
    assert bare("sh", "-c", "./a.out 2>&1") == ""


@pages_with("python")
def test_python(page):
    succeed(sys.executable, "-c", samples(page, "python"), PYTHONPATH=BUILD / "bindings" / "python")


def test_commands(prefix):
    lines = [line for page in PAGES for line in samples(page, "sh").splitlines() if line.startswith("tenon ")]
    assert lines
    for line in lines:
        bare(shutil.which("sh"), "-c", line, PATH=prefix / "bin")
