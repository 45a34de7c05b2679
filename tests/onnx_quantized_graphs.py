"""Quantised operators with operands for each, and a small network to quantise."""

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper
from onnx_graphs import floats, make_model
from onnxruntime import quantization

node = helper.make_node
MICROSOFT = helper.make_opsetid("com.microsoft", 1)


def codes(*shape, dtype="u1", bits=8, seed=0):
    low = -(2 ** (bits - 1)) if np.dtype(dtype).name.startswith("int") else 0
    return np.random.default_rng([seed, *shape]).integers(low, low + 2**bits, shape).astype(dtype)


def scales(*shape, size=0.02, dtype="f4"):
    return ((floats(*shape, seed=9) / 4 + 1) * size).astype(dtype)


def in_onnx_runtime(model, inputs, optimizes=False):
    """Unoptimised, it runs a QDQ graph in floats, as the standard defines it."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    if not optimizes:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    typed = onnx.ModelProto.FromString(model.SerializeToString())
    for port in typed.graph.output:
        port.ClearField("type")
    return onnxruntime.InferenceSession(typed.SerializeToString(), options).run(None, inputs)[0]


def one_node(op, operands, variables=1, **attributes):
    """The operands after the first few are constants. Gives the model and its inputs."""
    named = {f"x{i}": np.asarray(x) for i, x in enumerate(operands) if x is not None}
    inputs = {name: x for name, x in named.items() if int(name[1:]) < variables}
    names = [f"x{i}" * (x is not None) for i, x in enumerate(operands)]
    only = node(op, names, ["y"], domain="" if onnx.defs.has(op) else MICROSOFT.domain, **attributes)
    model = make_model([only], inputs, ["y"], {name: x for name, x in named.items() if name not in inputs})
    model.opset_import.append(MICROSOFT)
    return model, inputs


def coded(*shape, dtype="u1", size=0.02, seed=0):
    """Codes, their scale and their zero point."""
    return [codes(*shape, dtype=dtype, seed=seed), np.float32(size), np.array(131 if dtype == "u1" else -4, dtype)]


def result(size, dtype="u1"):
    return coded(dtype=dtype, size=size)[1:]


# Without VNNI, ONNX Runtime saturates the sum of two products unless signed weights have seven bits.
WEIGHT = codes(70, 40, dtype="i1", bits=7)
BY_OUTPUT = [scales(40), np.zeros(40, "i1")]
BIAS = codes(40, dtype="i4", bits=14)
FORMS = {
    "add": ("QLinearAdd", [*coded(2, 9, 31), *coded(31, size=0.03, seed=1), *result(0.047)], {}),
    "add-signed": (
        "QLinearAdd",
        [*coded(7, 31, dtype="i1"), *coded(7, 31, dtype="i1", seed=1), *result(0.031, "i1")],
        {},
    ),
    "mul": ("QLinearMul", [*coded(2, 9, 31), *coded(9, 1, seed=1), *result(0.047)], {}),
    "concat": ("QLinearConcat", [*result(0.02), *coded(9, 3), *coded(9, 20, size=0.0137)], {"axis": -1}),
    "average": ("QLinearAveragePool", [*coded(1, 5, 9, 8), *result(0.0113)], {"kernel_shape": [3, 3], "pads": [1] * 4}),
    "average-last": (
        "QLinearAveragePool",
        [*coded(1, 9, 8, 5), *result(0.0113)],
        {"kernel_shape": [3, 2], "channels_last": 1},
    ),
    "global": ("QLinearGlobalAveragePool", [*coded(3, 70, 3, 3), *result(0.0071)], {}),
    "sigmoid": ("QLinearSigmoid", [*coded(300), *result(0.0083)], {}),
    "leaky": ("QLinearLeakyRelu", [*coded(300, dtype="i1"), *result(0.0171, "i1")], {"alpha": 0.3}),
    "softmax": ("QLinearSoftmax", [*coded(40, 3, 4), np.float32(1 / 256), np.uint8(0)], {"opset": 13, "axis": 1}),
    "where": ("QLinearWhere", [codes(9, 31) > 99, *coded(9, 31), *coded(31, size=0.0137), *result(0.0231)], {}),
    "gemm": ("QGemm", [*coded(9, 70), WEIGHT, *BY_OUTPUT, BIAS, *result(0.2)], {"alpha": 0.5}),
    "gemm-float": ("QGemm", [*coded(9, 70), WEIGHT.T, *BY_OUTPUT, BIAS], {"transB": 1}),
    "gemm-turned": ("QGemm", [*coded(70, 9), *coded(70, 40, seed=1), None, *result(0.7)], {"transA": 1}),
    "dynamic": ("DynamicQuantizeMatMul", [floats(2, 5, 70, seed=0), WEIGHT, *BY_OUTPUT, floats(40, seed=1)], {}),
    "dynamic-unsigned": ("DynamicQuantizeMatMul", [floats(5, 70, seed=0), *coded(70, 40)], {}),
    "to-float": (
        "MatMulIntegerToFloat",
        [codes(5, 70), WEIGHT, scales(1), scales(40), np.uint8(9), None, floats(40, seed=1)],
        {},
    ),
    "matmul": ("QLinearMatMul", [*coded(2, 5, 70), WEIGHT, *BY_OUTPUT, *result(0.4)], {}),
    "conv": (
        "QLinearConv",
        [*coded(1, 7, 9, 4), WEIGHT.reshape(40, 7, 5, 2), *BY_OUTPUT, *result(0.4), BIAS],
        {"pads": [1] * 4},
    ),
    "conv-integer": ("ConvInteger", [codes(1, 14, 19), codes(6, 7, 5), np.uint8(9), np.uint8(200)], {"group": 2}),
    "quantize": ("QuantizeLinear", [floats(9, 40, seed=0), *BY_OUTPUT], {}),
}


def small_cnn():
    constants, nodes = {"zero": np.float32(0), "six": np.float32(6)}, []

    def add(op, *inputs, **attributes):
        nodes.append(node(op, inputs, [f"v{len(nodes)}"], f"{op}_{len(nodes)}", **attributes))
        return nodes[-1].output[0]

    def weights(*shape):
        name = f"w{len(constants)}"
        constants[name] = floats(*shape, seed=len(constants)) * np.float32(np.sqrt(6 * shape[0] / np.prod(shape)))
        constants[f"{name}b"] = floats(shape[0], seed=len(constants)) / 4
        return name, f"{name}b"

    x = add(
        "MaxPool",
        add("Relu", add("Conv", "x", *weights(24, 3, 3, 3), pads=[1] * 4)),
        kernel_shape=[3, 3],
        strides=[2, 2],
    )
    inner = add("Clip", add("Conv", x, *weights(24, 1, 3, 3), pads=[1] * 4, group=24), "zero", "six")
    x = add("Relu", add("Add", x, add("Conv", inner, *weights(24, 24, 1, 1))))
    x = add("Concat", x, add("Conv", x, *weights(16, 24, 3, 3), pads=[1] * 4), axis=1)
    x = add("Flatten", add("GlobalAveragePool", add("Relu", add("Conv", x, *weights(48, 40, 1, 1)))))
    nodes.append(node("Gemm", [x, *weights(100, 48)], ["y"], "Gemm", transB=1))
    inputs = {"x": floats(4, 3, 17, 15, seed=0) * floats(4, 3, 1, 1, seed=1) * 3}
    return make_model(nodes, inputs, ["y"], constants), inputs


def quantized(model, quantize, folder, *arguments, **options):
    model.graph.output[0].type.tensor_type.elem_type = TensorProto.FLOAT
    onnx.save(model, folder / "float.onnx")
    quantize(folder / "float.onnx", folder / "quantized.onnx", *arguments, reduce_range=True, **options)
    return onnx.load(folder / "quantized.onnx")


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, inputs):
        self.rest = iter([inputs])

    def get_next(self):
        return next(self.rest, None)
