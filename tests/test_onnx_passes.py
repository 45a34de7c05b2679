"""What the optimiser makes of a graph, as a warm run's trace shows it. The random graphs check the values."""

import numpy as np
import pytest
from conftest import run_measured
from onnx import AttributeProto, helper
from onnx.helper import make_node as node
from onnx.reference import ReferenceEvaluator
from onnx_graphs import encoder, make_model, token_ids
from onnx_support import expect, kernels_of, load

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(6, 64)).astype("f4")


def peer(model, inputs):
    oracle = ReferenceEvaluator(model)
    return dict(zip(oracle.output_names, oracle.run(None, inputs), strict=True))


def names_of(model, inputs, folder):
    expect(load(model), inputs, peer(model, inputs), 1e-4)
    return [event["name"] for event in kernels_of(model, inputs, folder)]


def test_an_encoder_layer_comes_to_few_kernels(tmp_path):
    names = names_of(encoder(layers=1), token_ids(2, 9), tmp_path)
    assert [names.count(name) for name in ("packedLinear", "layerNorm", "attention")] == [3, 2, 1]
    assert not {"erf", "gelu", "mean", "sqrt"} & set(names)


def test_a_pattern_whose_inner_value_is_an_output_is_left(tmp_path):
    model = encoder(layers=1)
    inner = next(each.output[0] for each in model.graph.node if each.op_type == "Sqrt")
    model.graph.output.append(helper.make_empty_tensor_value_info(inner))
    assert names_of(model, token_ids(2, 9), tmp_path).count("layerNorm") == 1


@pytest.mark.parametrize(("cubic", "expected"), [(0.044715, "geluTanh"), (0.0447, "fused")])
def test_gelu_by_tanh_is_found_only_with_its_own_numbers(tmp_path, cubic, expected):
    numbers = {"half": 0.5, "one": 1, "three": 3, "cubic": cubic, "root": (2 / np.pi) ** 0.5}
    steps = [("Pow", "x", "three"), ("Mul", "cubic", "v0"), ("Add", "x", "v1"), ("Mul", "v2", "root"), ("Tanh", "v3")]
    steps += [("Add", "v4", "one"), ("Mul", "half", "x"), ("Mul", "v6", "v5")]
    nodes = [node(op, inputs, [f"v{i}"]) for i, (op, *inputs) in enumerate(steps)]
    model = make_model(nodes, {"x": X}, ["v7"], {name: np.float32(value) for name, value in numbers.items()})
    assert names_of(model, {"x": X}, tmp_path) == [expected]


@pytest.mark.parametrize(("start", "is_same"), [(0, True), (-1, False)])
def test_a_mask_that_is_the_same_for_every_query_is_made_once(tmp_path, start, is_same):
    nodes = [node("Range", ["start", "stop", "one"], ["places"]), node("Unsqueeze", ["places", "axes"], ["column"])]
    nodes += [node("GreaterOrEqual", ["column", "zero"], ["valid"]), node("And", ["valid", "keys"], ["seen"])]
    nodes += [node("Where", ["seen", "w", "low"], ["mask"]), node("Add", ["x", "mask"], ["y"])]
    numbers = {"start": start, "stop": start + 70, "one": 1, "zero": 0, "axes": [1]}
    weights = {name: np.array(value) for name, value in numbers.items()} | {"w": np.float32(0), "low": np.float32(-9)}
    inputs = {"keys": X[:1] > 0, "x": np.ones((70, 64), "f4")}
    model = make_model(nodes, inputs, ["y"], weights)
    expect(load(model), inputs, peer(model, inputs), 1e-6)
    results = [event["args"]["outputs"] for event in kernels_of(model, inputs, tmp_path)]
    assert (["float32 [1, 64]"] in results) == is_same


def test_a_float16_image_stays_channels_last_through_its_activations(tmp_path):
    nodes = [node("Conv", ["x", "w"], ["a"]), node("Sigmoid", ["a"], ["gate"]), node("Mul", ["a", "gate"], ["b"])]
    nodes += [node("Selu", ["b"], ["c"]), node("GlobalAveragePool", ["c"], ["y"])]
    inputs = {"x": RANDOM.normal(size=(2, 16, 5, 5)).astype("f2")}
    model = make_model(nodes, inputs, ["y"], {"w": RANDOM.normal(size=(16, 16, 1, 1)).astype("f2")})
    [mean] = [event for event in kernels_of(model, inputs, tmp_path) if event["name"] == "mean"]
    assert mean["args"]["inputs"] == ["float16 [2, 25, 16]"]


def test_constants_are_folded_and_repeats_merged(tmp_path):
    nodes = [node("Exp", ["w"], ["e"]), node("Transpose", ["e"], ["t"])]
    nodes += [node("Softmax", ["x"], [name], axis=axis) for name, axis in (("a", 1), ("b", 1), ("c", 0))]
    nodes += [node("Sum", ["a", "b", "c"], ["s"]), node("MatMul", ["s", "t"], ["y"]), node("Cos", ["x"], ["unused"])]
    names = names_of(
        make_model(nodes, {"x": X}, ["y"], {"w": RANDOM.normal(size=(64, 64)).astype("f4")}), {"x": X}, tmp_path
    )
    assert [name for name in names if name != "copyCast"] == ["softmax", "softmaxColumns", "fused", "packedLinear"]


def test_a_constant_node_that_fails_does_so_only_in_a_run_that_reaches_it():
    def branch(*nodes):
        return helper.make_graph(nodes, "branch", [], [helper.make_empty_tensor_value_info(nodes[-1].output[0])])

    sides = {
        "then_branch": branch(node("Gather", ["w", "far"], ["a"], "bad")),
        "else_branch": branch(node("Neg", ["w"], ["b"])),
    }
    model = load(make_model([node("If", ["c"], ["y"], **sides)], {"c": np.array(True)}, ["y"], {"w": X, "far": [9]}))
    expect(model, {"c": np.array(False)}, {"y": -X})
    with pytest.raises(IndexError, match='Gather node "bad"'):
        model.run({"c": np.array(True)})


def test_a_packed_default_may_still_be_replaced(device):
    w = RANDOM.normal(size=(64, 64)).astype("f4")
    model = load(make_model([node("MatMul", ["x", "w"], ["y"])], {"x": X, "w": w}, ["y"], {"w": w}), device)
    for given, used in [({}, w), ({"w": w.T}, w.T), ({}, w)]:
        expect(model, {"x": X} | given, {"y": X @ used})


def function(name, inputs, outputs, nodes, **attributes):
    opsets = [helper.make_opsetid("", 13), helper.make_opsetid("local", 1)]
    defaults = [helper.make_attribute(key, value) for key, value in attributes.items()]
    return helper.make_function("local", name, inputs, outputs, nodes, opsets, attribute_protos=defaults)


def with_functions(nodes, *functions):
    model = make_model(nodes, {"x": X}, ["y"])
    model.opset_import.append(helper.make_opsetid("local", 1))
    model.functions.extend(functions)
    return model


def test_functions_are_inlined_with_their_own_names_attributes_and_opset(device):
    leaky = node("LeakyRelu", ["a"], ["y"])
    leaky.attribute.append(AttributeProto(name="alpha", type=AttributeProto.FLOAT, ref_attr_name="slope"))
    inner = function("Leaky", ["a"], ["x"], [leaky, node("ReduceMax", ["y"], ["x"], axes=[1])], slope=0.5)
    calls = [node("Leaky", ["x"], ["p"], domain="local"), node("Leaky", ["x"], ["q"], domain="local", slope=0.25)]
    outer = function("Both", ["x"], ["r"], [*calls, node("Add", ["p", "q"], ["r"])])
    model = load(with_functions([node("Both", ["x"], ["y"], domain="local")], inner, outer), device)
    expect(model, {"x": -abs(X)}, {"y": 0.75 * (-abs(X)).max(1, keepdims=True)})


@pytest.mark.parametrize(("last", "words"), [("f0", "call themselves"), ("Abs", "come to more than")])
def test_functions_without_end_are_refused(last, words):
    def twice(name):
        return [node(name, [a], [b], domain="" if name == "Abs" else "local") for a, b in ("ab", "bc")]

    functions = [function(f"f{i}", ["a"], ["c"], twice(f"f{i + 1}" if i < 29 else last)) for i in range(30)]
    with pytest.raises(OSError, match=words):
        load(with_functions([node("f0", ["x"], ["y"], domain="local")], *functions))


@pytest.mark.parametrize("large", [{"value_floats": [0.0] * 20_000}, {"value_float": 0.0, "name": "n" * 100_000}])
def test_functions_are_refused_for_the_size_of_their_attributes_and_names_too(large):
    calls = [[node(f"f{i + 1}", [a], [b], domain="local") for a, b in ("ab", "bc")] for i in range(13)]
    bodies = [*calls, [node("Constant", [], ["c"], **large)]]
    functions = [function(f"f{i}", ["a"], ["c"], body) for i, body in enumerate(bodies)]
    with pytest.raises(OSError, match="come to more than"):
        load(with_functions([node("f0", ["x"], ["y"], domain="local")], *functions))


@pytest.mark.uninstrumented
def test_a_function_that_repeats_a_long_name_is_refused_before_it_takes_the_memory(tmp_path):
    name = "n" * 250_000
    calls = [node("Neg", ["x"], [name]), node("f", [name], ["y"], domain="local")]
    model = with_functions(calls, function("f", ["a"], ["c"], [node("Sum", ["a"] * 8000, ["c"])]))
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    result, megabytes = run_measured("cli/tenon", "show", tmp_path / "model.onnx")
    assert "come to more than" in result.stderr and megabytes < 400


def test_a_product_with_no_output_or_with_two_is_no_sibling():
    def siblings(outputs):
        nodes = [node("MatMul", ["x", f"w{i}"], names) for i, names in enumerate([["a"], ["b"], outputs])]
        return make_model(nodes, {"x": X}, ["a", "b", *outputs], {f"w{i}": X.T * i for i in range(3)})

    expect(load(siblings([]), skip_passes=["dead-nodes"]), {"x": X}, {"a": np.zeros((6, 6)), "b": X @ X.T}, 1e-4)
    with pytest.raises(ValueError, match="it has 2 outputs, and the operator gives 1"):
        load(siblings(["c", "d"])).run({"x": X})


def scaled_layer(scales, perm=None, dtype="f4"):
    x = RANDOM.normal(size=(2, 8, 8, 16)).astype(dtype)
    constants = {"w": RANDOM.normal(size=(16, 8)), "b": RANDOM.normal(size=8), "scales": scales}
    nodes = [node("MatMul", ["x", "w"], ["sums"]), node("Add", ["b", "sums"], ["layer"])]
    nodes += [node("Transpose", ["layer"], ["turned"], perm=perm)] if perm else []
    nodes += [node("Mul", ["scales", nodes[-1].output[0]], ["y"])]
    return make_model(nodes, {"x": x}, ["y"], {name: c.astype(dtype) for name, c in constants.items()}), {"x": x}


@pytest.mark.parametrize(
    ("shape", "perm", "is_folded"),
    [
        ((8,), None, True),
        ((8, 1, 1), [0, 3, 1, 2], True),
        ((1, 8, 1, 1), [0, 3, 1, 2], True),
        ((8,), [0, 3, 1, 2], False),
        ((8, 1), None, False),
        ((8, 8, 1), [0, 3, 1, 2], False),
        ((1, 1, 1, 1, 8), None, False),
    ],
)
def test_a_layer_scale_is_folded_only_if_it_runs_along_the_outputs(tmp_path, shape, perm, is_folded):
    names = names_of(*scaled_layer(RANDOM.normal(size=shape), perm), tmp_path)
    assert {"multiply", "fused"}.isdisjoint(names) == is_folded


@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_a_layer_scale_that_would_underflow_float16_weights_is_left(tmp_path, dtype):
    model, inputs = scaled_layer(np.full(8, 1e-5), dtype=dtype)
    assert "multiply" in [event["name"] for event in kernels_of(model, inputs, tmp_path)]


def test_a_layer_scale_leaves_quantised_weights_as_codes(tmp_path):
    codes = RANDOM.integers(-100, 100, (64, 64), "i1")
    constants = {"codes": codes, "step": np.float32(0.01), "b": X[0], "scales": X[1]}
    nodes = [node("DequantizeLinear", ["codes", "step"], ["w"]), node("MatMul", ["x", "w"], ["sums"])]
    nodes += [node("Add", ["sums", "b"], ["layer"]), node("Mul", ["layer", "scales"], ["y"])]
    assert "quantizedLinear" in names_of(make_model(nodes, {"x": X}, ["y"], constants), {"x": X}, tmp_path)


@pytest.mark.parametrize("is_convolution", [False, True])
def test_nothing_is_folded_into_a_weight_that_is_one_value_expanded(is_convolution):
    """A folded copy would take a terabyte."""
    if is_convolution:
        shape = [64, 1 << 16, 1 << 16]
        nodes = [node("Conv", ["x", "w"], ["layer"]), node("BatchNormalization", ["layer", *"vvvv"], ["large"])]
    else:
        shape = [1 << 32, 64]
        nodes = [node("MatMul", ["x", "w"], ["sums"]), node("Add", ["sums", "v"], ["layer"])]
        nodes += [node("Mul", ["layer", "v"], ["large"])]
    nodes = [node("Expand", ["one", "shape"], ["w"]), *nodes]
    constants = {"one": np.float32(1), "shape": np.int64(shape), "v": np.ones(64, "f4")}
    model = load(make_model(nodes, {"x": X}, ["large"], constants), memory_limit=1 << 20)
    assert list(model.outputs) == ["large"]
