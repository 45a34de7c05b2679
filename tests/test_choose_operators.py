"""The script behind -Donnx_operators, which reads the operators' tables. static_check.py builds what it writes."""

import re
import shutil
import sys
from pathlib import Path
from subprocess import CompletedProcess

from conftest import BUILD, ROOT, run

SOURCES = sorted((ROOT / "onnx" / "operators").glob("*.cpp"))


def choose(names: str, folder: Path) -> CompletedProcess[str]:
    shutil.copy(BUILD / "onnx" / "plain_operators.inc", folder)
    return run(sys.executable, ROOT / "tools" / "choose_operators.py", folder, names, *SOURCES)


def left_out_beside(names: str, folder: Path) -> set[str]:
    assert choose(names, folder).returncode == 0
    return set(re.findall(r'"(.+)"', (folder / "chosen_left_out_operators.inc").read_text()))


def test_every_documented_operator_can_be_left_out(tmp_path: Path) -> None:
    [table] = re.findall(r"\| Family \| Operators \|\n.*\n((?:\|.*\n)+)", (ROOT / "docs" / "onnx.md").read_text())
    documented = {name for names in re.findall(r"\| .* \| (.*) \|", table) for name in names.split()}
    left_out = {name.removeprefix("com.microsoft.") for name in left_out_beside("Add", tmp_path)}
    assert documented - left_out == {"Add", "Constant", "Identity", "Swish"}  # Of two Gelus, one stays.


def test_what_the_passes_make_is_kept(tmp_path: Path) -> None:
    passes = "".join(file.read_text() for file in (ROOT / "onnx" / "optimize").glob("*.cpp"))
    made = set(re.findall(r'(?:replace|append)\([\w.]+, "([\w.]+)"', passes))
    assert "Gelu" in made
    assert not made & left_out_beside("Conv", tmp_path)  # Only a Conv becomes a Conv.


def test_a_misspelt_name_is_refused(tmp_path: Path) -> None:
    result = choose("Add,Matmul", tmp_path)
    assert (result.returncode, result.stderr) == (1, "onnx_operators: Tenon has no operator named Matmul\n")
