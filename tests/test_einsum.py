"""einsum beside NumPy's."""

import random

import numpy as np
import pytest
import tenon


def random_case(seed):
    pick = random.Random(seed)
    extents = {letter: pick.choice([0, 1, 2, 2, 3, 3, 4, 4, 5]) for letter in "abcdE"}
    batch = [pick.randint(1, 3) for _ in range(pick.choice([0, 0, 1, 2]))]
    terms, shapes = [], []
    for _ in range(pick.randint(1, 4)):
        letters = pick.choices(list(extents), k=pick.randint(0, 3))
        own = {letter: extents[letter] if pick.random() < 0.9 else 1 for letter in letters}
        dots = [pick.choice([extent, extent, 1]) for extent in batch[pick.randint(0, len(batch)) :]]
        at = pick.randint(0, len(letters))
        terms.append("".join(letters[:at]) + "..." * bool(dots) + "".join(letters[at:]))
        shapes.append([own[letter] for letter in letters[:at]] + dots + [own[letter] for letter in letters[at:]])
    used = sorted(set("".join(terms)) - {"."})
    result = " -> " + "".join(pick.sample(used, pick.randint(0, len(used)))) + "..."
    operands = [np.random.default_rng(seed).integers(-4, 5, shape) for shape in shapes]
    return ", ".join(terms) + pick.choice(["", result, result]), operands


@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_random_equations(dtype, device):
    for seed in range(300):
        equation, operands = random_case(seed)
        actual = tenon.einsum(equation, *(tenon.asarray(x.astype(dtype), device=device) for x in operands))
        expected = np.einsum(equation, *operands).astype(dtype)
        np.testing.assert_array_equal(np.asarray(actual), expected, equation, strict=True)


def test_sixteen_bit_floats_round_once(device):
    hundreds, small = (tenon.asarray(np.full(8, value, "f2"), device=device) for value in (100, 2**-10))
    assert tenon.einsum("i,i,j->", hundreds, hundreds, small).item() == 625


def test_the_order_keeps_the_products_small():
    """In the order given, the first would have 2^40 elements."""
    x = tenon.ones((2**20,))
    assert tenon.einsum("i,j,i,j->", x, x, x, x).item() == 2**40


def test_the_result_is_no_view():
    x = tenon.ones((2, 2))
    tenon.einsum("ij->ij", x)[0] = 5
    assert np.asarray(x).sum() == 4


@pytest.mark.parametrize(
    ("equation", "words"),
    [
        ("ij", "fewer terms"),
        ("ij,jk,k", "more terms"),
        ("i,jk", r'the term "i" .* does not fit the shape \[2, 3\]'),
        ("ij,ik", "an axis of 3 in operand 1"),
        ("ii,jk", "labelled i differ"),
        ("ij,jk->ii", "repeats a letter"),
        ("ij,jk->z", "no operand has"),
        ("i1,jk", "only letters"),
        ("......,jk", "one ellipsis"),
        ("ij,jé", "only letters"),
    ],
)
def test_a_bad_equation_is_named(equation, words):
    with pytest.raises(ValueError, match=words):
        tenon.einsum(equation, tenon.ones((2, 3)), tenon.ones((3, 4)))
