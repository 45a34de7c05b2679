"""Writes ONNX models for the tests and the fuzzers."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper


def make_model(nodes, inputs, outputs, constants=None, opset=21):
    """`inputs` holds an example of each, whose extents are left open."""
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), [None] * x.ndim)
        for name, x in inputs.items()
    ]
    results = [helper.make_tensor_value_info(name, TensorProto.UNDEFINED, None) for name in outputs]
    initializers = [numpy_helper.from_array(np.asarray(x), name) for name, x in (constants or {}).items()]
    graph = helper.make_graph(nodes, "graph", ports, results, initializers)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def mixed_model():
    """A small model with a step of each kind that the runner tells apart, and an input for it."""
    random = np.random.default_rng(0)
    shapes = {"x": (1, 2, 6), "kernel": (3, 2, 3), "scale": (3,), "w": (1, 8, 3), "r": (1, 8, 2), "head": (4, 2)}
    constants = {name: random.uniform(0.1, 1, shape).astype("f4") for name, shape in shapes.items()}
    inputs = {"x": constants.pop("x") - 0.5}
    node = helper.make_node
    nodes = [
        node("Conv", ["x", "kernel"], ["convolved"]),
        node("BatchNormalization", ["convolved", *["scale"] * 4], ["normalised"]),
        node("Tanh", ["normalised"], ["features"]),
        node("Transpose", ["features"], ["steps"], perm=[2, 0, 1]),
        node("LSTM", ["steps", "w", "r"], ["all", "last"], hidden_size=2),
        node("Shape", ["last"], ["shape"], start=1),
        node("Reshape", ["last", "shape"], ["state"]),
        node("Gemm", ["state", "head"], ["scores"], transB=1),
        node("Mul", ["scores", "scores"], ["squares"]),
        node("Sub", ["squares", "scores"], ["logits"]),
        node("ArgMax", ["head"], ["best"], axis=1, keepdims=0),
        node("Gather", ["logits", "best"], ["picked"], axis=1),
        node("Softmax", ["picked"], ["y"]),
    ]
    return make_model(nodes, inputs, ["y"], constants), inputs
