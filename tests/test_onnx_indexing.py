"""The corners of the operators that index and pad. NumPy gives the expected values."""

import numpy as np
import pytest
from onnx.helper import make_node as node
from onnx_graphs import make_model
from onnx_support import expect, load

RANDOM = np.random.default_rng(0)


def expect_node(device, operator, inputs, constants, expected):
    expect(load(make_model([operator], inputs, ["y"], constants), device), inputs, {"y": expected})


@pytest.mark.parametrize("mode", ["wrap", "constant"])
@pytest.mark.parametrize("widths", [[(0, 0), (1, 2), (3, 0)], [(5, 1), (0, 10), (17, 23)]])
def test_pads_may_be_longer_than_the_data(device, mode, widths):
    x = RANDOM.normal(size=(2, 3, 4)).astype("f4")
    pads = {"pads": np.array(widths).T.ravel()}
    expect_node(device, node("Pad", ["x", "pads"], ["y"], mode=mode), {"x": x}, pads, np.pad(x, widths, mode))


@pytest.mark.parametrize("axis", [-1, 0, 1])
def test_one_hot_leaves_a_line_cold_for_an_index_out_of_range(device, axis):
    indices = np.array([[0, 4, 5, 2**62], [-1, -5, -6, -(2**63)]])
    is_hot = np.where(indices < 0, indices + 5, indices)[..., None] == np.arange(5)
    expected = np.moveaxis(np.where(is_hot, 7, -2).astype("f4"), -1, axis)
    constants = {"depth": np.array(5), "values": np.float32([-2, 7])}
    expect_node(device, node("OneHot", ["i", *constants], ["y"], axis=axis), {"i": indices}, constants, expected)


@pytest.mark.parametrize("dtype", ["i1", "i8", "f2", "f4"])
@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize(
    ("reduction", "ufunc"), [("add", np.add), ("mul", np.multiply), ("max", np.maximum), ("min", np.minimum)]
)
def test_scatter_nd_folds_repeated_and_negative_indices(device, dtype, depth, reduction, ufunc):
    x = RANDOM.integers(-2, 3, (6, 6, 19)).astype(dtype)
    indices = RANDOM.integers(-6, 6, (15, depth))
    updates = RANDOM.integers(-2, 3, (15, *x.shape[depth:])).astype(dtype)
    expected = x.copy()
    ufunc.at(expected, tuple(indices.T), updates)
    inputs = {"x": x, "i": indices, "u": updates}
    expect_node(device, node("ScatterND", [*inputs], ["y"], reduction=reduction), inputs, {}, expected)
