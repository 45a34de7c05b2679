"""Writes ONNX models for the tests and the fuzzers."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper


def floats(*shape, seed, dtype="f4"):
    """A function of its arguments, so that a weight is the same in each run."""
    return np.random.default_rng([seed, *shape]).uniform(-1, 1, shape).astype(dtype)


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


def encoder(dtype="f4", width=32, layers=2):
    """A small transformer over "ids" of [batch, length], spelt as PyTorch's exporter has it before opset 17."""
    random = np.random.default_rng(0)
    node, nodes = helper.make_node, []
    constants = {"table": random.normal(size=(50, width)), "heads": [0, 0, 4, -1], "flat": [0, 0, -1]}
    constants |= {"half": 0.5, "one": 1.0, "two": 2.0, "root2": 2**0.5, "epsilon": 1e-5, "scale": (width / 4) ** -0.5}

    def add(op, *inputs, **attributes):
        nodes.append(node(op, inputs, [f"v{len(nodes)}"], f"{op}_{len(nodes)}", **attributes))
        return nodes[-1].output[0]

    def weight(*shape):
        constants[name := f"w{len(constants)}"] = random.normal(size=shape) / shape[0] ** 0.5
        return name

    def dense(x, inputs, outputs):
        return add("Add", add("MatMul", x, weight(inputs, outputs)), weight(outputs))

    def norm(x):
        deviation = add("Sub", x, add("ReduceMean", x, axes=[-1]))
        variance = add("ReduceMean", add("Pow", deviation, "two"), axes=[-1])
        unit = add("Div", deviation, add("Sqrt", add("Add", variance, "epsilon")))
        return add("Add", add("Mul", unit, weight(width)), weight(width))

    def heads(x, perm):
        return add("Transpose", add("Reshape", dense(x, width, width), "heads"), perm=perm)

    x = add("Gather", "table", "ids")
    for _ in range(layers):
        scores = add("Mul", add("MatMul", heads(x, [0, 2, 1, 3]), heads(x, [0, 2, 3, 1])), "scale")
        mixed = add("MatMul", add("Softmax", scores, axis=-1), heads(x, [0, 2, 1, 3]))
        x = norm(add("Add", x, add("Reshape", add("Transpose", mixed, perm=[0, 2, 1, 3]), "flat")))
        inner = dense(x, width, 4 * width)
        gelu = add("Mul", add("Mul", inner, add("Add", add("Erf", add("Div", inner, "root2")), "one")), "half")
        x = norm(add("Add", x, dense(gelu, 4 * width, width)))
    nodes.append(node("Identity", [x], ["y"]))
    arrays = {name: np.asarray(x) for name, x in constants.items()}
    typed = {name: x.astype(dtype) if x.dtype.kind == "f" else x for name, x in arrays.items()}
    model = make_model(nodes, {"ids": np.zeros((1, 1), "i8")}, ["y"], typed, opset=14)
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info("ids", TensorProto.INT64, ["batch", "length"]))
    return model


def token_ids(batch, length):
    return {"ids": np.random.default_rng(length).integers(50, size=(batch, length))}
