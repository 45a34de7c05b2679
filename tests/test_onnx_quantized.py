"""Quantised operators, and whole graphs as ONNX Runtime's quantiser writes them, beside ONNX Runtime."""

import collections

import ml_dtypes
import numpy as np
import pytest
from accuracy import require_close
from onnx import TensorProto, helper
from onnx_graphs import encoder, floats, make_model, token_ids
from onnx_quantized_graphs import (
    FORMS,
    Calibration,
    codes,
    in_onnx_runtime,
    node,
    one_node,
    quantized,
    scales,
    small_cnn,
)
from onnx_support import RUNS, kernels_of, load, to_numpy
from onnxruntime import quantization


def require_near(actual, expected, tolerance=2e-5):
    """A code whose value is all but halfway between two may be either."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.itemsize > 1:
        return require_close(actual, expected, tolerance if expected.dtype.kind == "f" else 0)
    differences = np.abs(actual.astype(int) - expected)
    assert differences.max() <= 1 and differences.mean() < 0.01 and len(np.unique(expected)) > 5


def require_as(expected, model, inputs, device, tolerance=2e-5):
    for optimization in ("full", "none"):
        loaded = load(model, device, optimization=optimization)
        for _ in range(RUNS):
            require_near(to_numpy(loaded.run(inputs)["y"]), expected, tolerance)


@pytest.mark.parametrize("variables", [1, 99], ids=["constants", "inputs"])
@pytest.mark.parametrize("form", FORMS)
def test_an_operator(form, variables, device):
    op, operands, attributes = FORMS[form]
    model, inputs = one_node(op, operands, variables * (form != "concat" or variables > 1), **attributes)
    require_as(in_onnx_runtime(model, inputs), model, inputs, device)


def test_full_range_codes_do_not_saturate(device):
    weight = np.tile(np.array([126, -128], "i1"), (64, 1))
    model, inputs = one_node("MatMulInteger", [np.full((1, 64), 254, "u1"), weight, np.uint8(1), np.int8(-7)])
    require_as(np.array([[2153536, -1959232]], "i4"), model, inputs, device)


def packed(values, bits):
    """Along the last axis, from the low bits up."""
    each = 8 // bits
    padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % each)])
    return (padded.reshape(*values.shape[:-1], -1, each) << np.arange(0, 8, bits)).sum(-1).astype("u1")


@pytest.mark.parametrize(
    ("inputs", "outputs", "block", "bits", "zero_points"),
    [
        (40, 3, 16, 4, "packed"),
        (300, 70, 128, 4, None),
        (96, 33, 32, 4, "floats"),
        (70, 40, 32, 8, "packed"),
        (70, 9, 16, 2, None),
    ],
)
def test_matmul_n_bits(inputs, outputs, block, bits, zero_points, device):
    blocks = -(-inputs // block)
    weight, steps = codes(outputs, blocks, block, bits=bits), scales(outputs, blocks)
    middle = codes(outputs, blocks, bits=bits) if zero_points else np.full_like(steps, 2 ** (bits - 1))
    given = {"packed": lambda: packed(middle, bits).ravel(), "floats": lambda: middle.astype("f4")}.get(
        zero_points, lambda: None
    )()
    x, bias = floats(2, 3, inputs, seed=0), floats(outputs, seed=1)
    operands = [x, packed(weight, bits), steps.ravel(), given, None, bias]
    values = ((weight.astype("f8") - middle[..., None]) * steps[..., None]).reshape(outputs, -1)[:, :inputs]
    expected = (x @ values.T + bias).astype("f4")
    for level, tolerance in (0, 2e-5), (4, 0.02 * expected.std()):
        model, feed = one_node(
            "MatMulNBits", operands, K=inputs, N=outputs, block_size=block, bits=bits, accuracy_level=level
        )
        require_as(expected, model, feed, device, tolerance)
    if bits == 4:
        require_near(in_onnx_runtime(model, feed), expected, tolerance)


@pytest.mark.parametrize(
    ("dtype", "has_zero_points", "axes"),
    [
        ("int4", False, (0, 1)),
        ("uint4", True, (0, -1)),
        ("uint4", False, (0, 1)),
        ("int4", True, (1, 0)),
        ("int4", True, (1, 1)),
        ("u1", False, (0, 1)),
        ("u1", True, (0, 1)),
    ],
)
def test_gather_block_quantized(dtype, has_zero_points, axes, device):
    shape = (32, 64)
    groups = tuple(n // 16 if axis == axes[1] % 2 else n for axis, n in enumerate(shape))

    def stored(*extents):
        return (
            packed(codes(*extents, bits=4), 4)
            if dtype == "u1"
            else codes(*extents, dtype=getattr(ml_dtypes, dtype), bits=4)
        )

    operands = [
        stored(*shape),
        np.array([[31, 0], [-2, 5]]),
        scales(*groups),
        stored(*groups) if has_zero_points else None,
    ]
    model, _ = one_node("GatherBlockQuantized", operands, 0, block_size=16, gather_axis=axes[0], quantize_axis=axes[1])
    model.graph.input.append(helper.make_tensor_value_info("x1", TensorProto.INT64, [2, 2]))
    del model.graph.initializer[1]
    require_as(in_onnx_runtime(model, {"x1": operands[1]}), model, {"x1": operands[1]}, device)


@pytest.mark.parametrize(
    ("dtype", "groups", "options"),
    [
        ("int4", (3, 40), {"axis": 0, "block_size": 32}),
        ("uint4", (40,), {}),
        ("int8", (), {}),
        ("uint8", (70,), {"axis": 0}),
        ("int4", (24, 40), {"axis": 0, "block_size": 3}),
    ],
)
def test_a_dequantised_weight(dtype, groups, options, device, tmp_path):
    kind = {"dtype": getattr(ml_dtypes, dtype, dtype), "bits": int(dtype[-1])}
    constants = {"codes": codes(70, 40, **kind), "scales": scales(*groups), "zero": codes(*groups, **kind)}
    nodes = [node("DequantizeLinear", [*constants], ["w"], **options), node("MatMul", ["x", "w"], ["y"])]
    inputs = {"x": floats(5, 70, seed=0)}
    model = make_model(nodes, inputs, ["y"], constants)
    require_as(in_onnx_runtime(model, inputs), model, inputs, device)
    stays_quantised = groups in [(3, 40), (40,), ()]
    assert ("quantizedLinear" in kernels_in(model, inputs, tmp_path)) == stays_quantised


def test_only_quantising_operators_take_four_bits():
    model, _ = one_node("CastLike", [floats(3, seed=0), codes(1, dtype=ml_dtypes.int4, bits=4)])
    with pytest.raises(NotImplementedError, match="input 1 has four bits"):
        load(model)


@pytest.mark.parametrize("by_output", [False, True])
def test_a_dynamically_quantised_lstm_is_no_further_from_its_values_than_in_onnx_runtime(by_output, device):
    x, bias = floats(6, 2, 10, seed=0), floats(2, 64, seed=1)
    weights = [codes(2, width, 32, dtype="i1", bits=7) for width in (10, 8)]
    steps = scales(2, *[32] * by_output, size=0.01)
    zeros = np.zeros(steps.shape, "i1")
    options = {"hidden_size": 8, "direction": "bidirectional"}
    model, inputs = one_node("DynamicQuantizeLSTM", [x, *weights, bias, *[None] * 4, *[steps, zeros] * 2], **options)
    values = [(each * steps.reshape(2, 1, -1)).swapaxes(1, 2) for each in weights]
    expected = in_onnx_runtime(*one_node("LSTM", [x, *values, bias], **options))
    require_as(expected, model, inputs, device)
    require_near(in_onnx_runtime(model, inputs), expected, 0.05)


def kernels_in(model, inputs, folder, *options):
    return collections.Counter(event["name"] for event in kernels_of(model, inputs, folder, *options))


def require_as_close_as_onnx_runtime(original, model, inputs, device):
    exact = in_onnx_runtime(original, inputs)
    theirs = np.linalg.norm(in_onnx_runtime(model, inputs, optimizes=True) - exact)
    loaded = load(model, device)
    for _ in range(RUNS):
        assert np.linalg.norm(to_numpy(loaded.run(inputs)["y"]) - exact) < 1.15 * theirs < 0.3 * np.linalg.norm(exact)


@pytest.mark.parametrize(
    ("form", "activations", "per_channel", "extra"),
    [
        ("QDQ", "QUInt8", True, {}),
        ("QDQ", "QInt8", False, {"ActivationSymmetric": True}),
        ("QDQ", "QInt8", True, {"AddQDQPairToWeight": True}),
        ("QOperator", "QUInt8", True, {}),
    ],
)
def test_a_quantised_cnn_stays_in_integers(form, activations, per_channel, extra, device, tmp_path):
    original, inputs = small_cnn()
    options = {"quant_format": quantization.QuantFormat[form], "activation_type": quantization.QuantType[activations]}
    model = quantized(
        original,
        quantization.quantize_static,
        tmp_path,
        Calibration(inputs),
        per_channel=per_channel,
        extra_options=extra,
        **options,
    )
    require_as_close_as_onnx_runtime(original, model, inputs, device)
    kernels = kernels_in(model, inputs, tmp_path, "--backend", device)
    assert not {"conv", "packedConv", "linear", "packedLinear"} & set(kernels) or device in ("mock", "vulkan")
    if device in ("reference", "cpu"):
        assert kernels["integerConv"] == 6 and kernels["addCodes"] >= 1


def test_the_codes_of_a_quantised_cnn_are_the_same_on_every_backend(device, tmp_path):
    original, inputs = small_cnn()
    model = quantized(original, quantization.quantize_static, tmp_path, Calibration(inputs))
    [pool] = (each for each in model.graph.node if each.op_type == "GlobalAveragePool")
    [last] = (each.input[0] for each in model.graph.node if each.output[0] == pool.input[0])
    model.graph.output[0].CopyFrom(helper.make_empty_tensor_value_info(last))
    ours, expected = (to_numpy(load(model, each).run(inputs)[last]) for each in (device, "reference"))
    np.testing.assert_array_equal(ours, expected)
    assert np.mean(expected != in_onnx_runtime(model, inputs)) < 0.01


@pytest.mark.parametrize(("form", "activations"), [("QDQ", "QUInt8"), ("QDQ", "QInt8"), ("QOperator", "QUInt8")])
def test_a_quantised_silu_is_one_table(form, activations, device, tmp_path):
    inputs = {"x": floats(2, 5, 30, 30, seed=0) * 3}
    original = make_model([node("Sigmoid", ["x"], ["gate"]), node("Mul", ["x", "gate"], ["y"])], inputs, ["y"], {})
    options = {"quant_format": quantization.QuantFormat[form], "activation_type": quantization.QuantType[activations]}
    model = quantized(original, quantization.quantize_static, tmp_path, Calibration(inputs), **options)
    require_as(in_onnx_runtime(model, inputs), model, inputs, device)
    kernels = kernels_in(model, inputs, tmp_path, "--backend", "cpu")
    assert kernels == {"fused": 2, "lookUp": 1}


@pytest.mark.parametrize(("bias", "is_integer"), [(2**31 - 2000, True), (2**31 - 200, False)])
def test_a_layer_is_integer_unless_its_sums_may_overflow(bias, is_integer, device, tmp_path):
    constants = {"one": np.float32(1), "zero": np.uint8(0), "w": np.ones((2, 3), "i1"), "b": np.array([bias, 0], "i4")}
    nodes = [
        node("DequantizeLinear", names, [f"{names[0]}f"])
        for names in (["x", "one", "zero"], ["w", "one"], ["b", "one"])
    ]
    inputs = {"x": np.full((1, 3), 255, "u1")}
    model = make_model([*nodes, node("Gemm", ["xf", "wf", "bf"], ["y"], transB=1)], inputs, ["y"], constants)
    require_as(np.array([[bias + 765, 765]], "f4"), model, inputs, device)
    assert ("integerConv" in kernels_in(model, inputs, tmp_path, "--backend", "cpu")) == is_integer


def test_a_dead_channel_leaves_its_layer_integer(device, tmp_path):
    constants = {"one": np.float32(1), "zero": np.uint8(0), "w": np.ones((3, 3), "i1")}
    constants |= {"steps": np.array([2**-24, 2**-24, 0.25], "f4"), "b": np.array([2**31 - 9, 9 - 2**31, 3], "i4")}
    nodes = [node("DequantizeLinear", [name, "steps"], [f"{name}f"], axis=0) for name in "wb"]
    nodes += [node("DequantizeLinear", ["x", "one", "zero"], ["xf"]), node("Gemm", ["xf", "wf", "bf"], ["v"], transB=1)]
    inputs = {"x": np.full((1, 3), 255, "u1")}
    model = make_model([*nodes, node("QuantizeLinear", ["v", "one", "zero"], ["y"])], inputs, ["y"], constants)
    assert to_numpy(load(model, device).run(inputs)["y"]).tolist() == [[128, 0, 192]]
    assert kernels_in(model, inputs, tmp_path, "--backend", "cpu") == {"integerConv": 1}


def test_a_dynamically_quantised_encoder(device, tmp_path):
    original, inputs = encoder(width=64), token_ids(3, 20)
    model = quantized(original, quantization.quantize_dynamic, tmp_path, per_channel=True)
    require_as_close_as_onnx_runtime(original, model, inputs, device)
    kernels = kernels_in(model, inputs, tmp_path, "--backend", "cpu")
    assert (kernels["integerConv"], kernels["attention"], kernels["gelu"]) == (10, 2, 0)


@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_weights_are_quantised_as_they_load(precision, device):
    model, inputs = encoder(width=64), token_ids(3, 20)
    exact = in_onnx_runtime(model, inputs)

    def error(**options):
        outputs = load(model, device, precision=precision, **options).run(inputs)
        return np.linalg.norm(to_numpy(outputs["y"]) - exact) / np.linalg.norm(exact)

    errors = [error(), error(weight_bits=8), error(weight_bits=8, int8_activations=True), error(weight_bits=4)]
    assert errors == sorted(set(errors)) and errors[2] < 0.03 and errors[3] < 0.3
    with pytest.raises(ValueError, match="4, 5, 6 or 8 bits, not 3"):
        load(model, weight_bits=3)


def test_quantised_weights_count_at_their_own_size():
    model = encoder(width=256)
    load(model, weight_bits=4, memory_limit=1_100_000)
    with pytest.raises(MemoryError):
        load(model, weight_bits=8, memory_limit=1_100_000)
