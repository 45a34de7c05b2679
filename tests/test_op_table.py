"""ops/ops.toml against the hand-written parts and NumPy, and what its generator makes of a wrong entry."""

import re
import sys

import numpy as np
import pytest
import tenon
from conftest import ROOT

sys.path.insert(0, str(ROOT / "tools"))
from opgen import docs, table

FAMILIES = table.load(ROOT / "ops" / "ops.toml")


def test_the_docs_are_current():
    stale = [name for name, text in docs.pages(FAMILIES, ROOT).items() if (ROOT / name).read_text() != text]
    assert not stale, "Run `./dev generate`."


def test_every_function_that_a_header_declares_by_hand_is_in_the_table():
    declared = {
        (path.name.removesuffix(".in"), name)
        for path in (ROOT / "ops/include/tenon/ops").iterdir()
        for name in re.findall(r"(?:TENON_API \S+|^  \[\[nodiscard\]\] Tensor) (\w+)\(", path.read_text(), re.M)
        if path.name not in ("rnn_weights.hpp", "quantized_matrix.hpp")  # These are classes and their helpers.
    }
    ops = [(family.header, op) for family in FAMILIES for op in family.ops]
    listed = {(header, op.name) for header, op in ops if not op.elementwise or "c++" in op.by_hand}
    assert declared == listed - {("rnn.hpp", "Rnn")}


def test_python_functions_that_are_bound_by_hand_take_the_listed_keywords():
    for op in (op for family in FAMILIES for op in family.ops if "python" in op.by_hand and op.name != "splitSizes"):
        function = getattr(tenon, op.snake_name, None) or getattr(tenon.Generator, op.snake_name)
        signature = (function.__init__ if isinstance(function, type) else function).__doc__.splitlines()[0]
        assert {each.name for each in op.parameters} <= set(re.findall(r"(\w+)[:)]", signature)), signature


@pytest.mark.parametrize("op", [op for family in FAMILIES for op in family.ops if op.libm], ids=lambda op: op.name)
def test_a_function_of_libm_gives_numpys_values(op, device):
    values = np.array([-np.inf, -30, -1, -0.3, -0.0, 0, 1e-9, 0.7, 1, 2.5, np.inf, np.nan])
    operands = [values[:, None], values][: len(op.parameters)]
    with np.errstate(all="ignore"):
        expected = getattr(np, op.snake_name)(*operands)
    actual = getattr(tenon, op.snake_name)(*(tenon.asarray(x, device=device) for x in operands))
    np.testing.assert_allclose(np.asarray(actual), expected, rtol=1e-14, strict=True)


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ({"signature": "x"}, "'x' has no type"),
        ({"signature": "x: Matrix"}, "'Matrix' can only be bound by hand"),
        ({"dtypes": "reals"}, "'reals' are not one of"),
        ({"by_hand": ["rust"]}, "'rust' is not a part"),
        ({"dcos": "A slip."}, "dcos"),
    ],
)
def test_a_wrong_entry_is_refused_by_name(tmp_path, entry, complaint):
    keys = {"signature": "x: Tensor", "dtypes": "floats", "doc": "Squares."} | entry
    lines = ["[f]", "title = 'F'", "header = 'f.hpp'", "note = ''", "[f.square]"]
    (tmp_path / "ops.toml").write_text("\n".join(lines + [f"{key} = {value!r}" for key, value in keys.items()]))
    with pytest.raises(ValueError, match=f"square: .*{complaint}"):
        table.load(tmp_path / "ops.toml")
