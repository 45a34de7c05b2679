"""Layers that `cpu` runs a block at a time, beside ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto
from onnx.helper import make_node as node
from onnx_graphs import make_model
from onnx_support import expect, kernels_of, load


def normal(*shape, scale=1.0):
    return (np.random.default_rng(shape).normal(size=shape) * scale).astype("f4")


def check(model, inputs, folder):
    """Gives the names of the kernels. The values are right, and the same on any number of threads."""
    for output in model.graph.output:
        output.type.tensor_type.elem_type = TensorProto.FLOAT
    peer = onnxruntime.InferenceSession(model.SerializeToString())
    expected = dict(zip((each.name for each in peer.get_outputs()), peer.run(None, inputs), strict=True))
    expect(load(model), inputs, expected, 1e-4)
    alone, shared = (np.asarray(load(model, threads=count).run(inputs)["y"]) for count in (1, 7))
    np.testing.assert_array_equal(alone, shared)
    return [event["name"] for event in kernels_of(model, inputs, folder)]


def attention(batch, heads, queries, keys, scaling, mask, outputs=("y",)):
    inputs = {"q": normal(batch, heads, queries, 24), "k": normal(batch, keys, heads, 24)}
    inputs["v"] = normal(batch, heads, keys, 40)
    nodes = [node("Transpose", ["k"], ["turned"], perm=[0, 2, 3, 1]), node("MatMul", ["q", "turned"], ["s"])]
    if scaling:
        nodes.append(node(scaling, ["s", "scale"], ["scaled"]))
    if mask:
        inputs["mask"] = np.where(normal(*mask) > 1, -np.inf, normal(*mask)).astype("f4")
        nodes.append(node("Add", ["mask", nodes[-1].output[0]], ["masked"]))
    nodes += [node("Softmax", nodes[-1].output, ["weights"]), node("MatMul", ["weights", "v"], ["y"])]
    return make_model(nodes, inputs, outputs, {"scale": np.float32(0.4)} if scaling else {}), inputs


@pytest.mark.parametrize(
    "form",
    [
        (2, 3, 37, 50, None, None),
        (2, 3, 37, 50, "Div", (2, 1, 1, 50)),
        (1, 2, 301, 77, "Mul", (301, 77)),
        (2, 1, 150, 600, "Mul", (2, 1, 150, 600)),
    ],
)
def test_attention_is_one_kernel(form, tmp_path):
    assert [name for name in check(*attention(*form), tmp_path) if name != "copyCast"] == ["attention"]


@pytest.mark.parametrize("outputs", [("y", "weights"), ("y", "s")])
def test_attention_whose_scores_are_wanted_is_left(outputs, tmp_path):
    assert "softmax" in check(*attention(2, 3, 37, 50, "Mul", None, outputs), tmp_path)


@pytest.mark.parametrize(
    ("image", "wide", "taps", "stride", "pads"),
    [
        ((1, 16, 75, 90), 96, 3, 2, [1, 1, 1, 1]),
        ((2, 24, 40, 70), 144, 5, 1, [2, 2, 2, 2]),
        ((1, 40, 41, 34), 200, 5, 2, [1, 1, 2, 2]),
        ((3, 8, 70, 70), 64, 3, 4, [0, 0, 0, 0]),
    ],
)
def test_a_pointwise_and_a_depthwise_convolution_are_one_kernel(image, wide, taps, stride, pads, tmp_path):
    nodes = [
        node("Conv", ["x", "expand", "bias"], ["a"]),
        node("Clip", ["a", "zero", "six"], ["b"]),
        node("Conv", ["b", "filters", "bias"], ["c"], group=wide, strides=[stride] * 2, pads=pads),
        node("Sigmoid", ["c"], ["gate"]),
        node("Mul", ["gate", "c"], ["d"]),
        node("Conv", ["d", "project"], ["y"]),
    ]
    constants = {"expand": normal(wide, image[1], 1, 1), "filters": normal(wide, 1, taps, taps, scale=0.2)}
    constants |= {"project": normal(32, wide, 1, 1, scale=0.05), "bias": normal(wide)}
    constants |= {"zero": np.float32(0), "six": np.float32(6)}
    inputs = {"x": normal(*image)}
    names = check(make_model(nodes, inputs, ["y"], constants), inputs, tmp_path)
    assert [name for name in names if name != "copyCast"] == ["pointwiseDepthwise", "packedConv"]
