"""Old opsets, what exporters write, and Resize's coordinates. ONNX Runtime gives the expected values."""

import itertools
import re

import numpy as np
import onnx
import onnxruntime
import pytest
from conftest import ROOT
from onnx import AttributeProto, helper
from onnx.helper import make_node as node
from onnx_graphs import make_model
from onnx_support import expect, load

RANDOM = np.random.default_rng(0)
NO_AXES = np.zeros(0, "i8")


def positive(*shape):
    return RANDOM.uniform(0.5, 2, shape).astype("f4")


def expect_as_onnxruntime(device, opset, nodes, values):
    """The first of `values` is the input."""
    inputs = dict([next(iter(values.items()))])
    model = make_model(nodes, inputs, ["y"], {name: x for name, x in values.items() if name not in inputs}, opset)
    model.graph.output[0].ClearField("type")
    [expected] = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
    expect(load(model, device), inputs, {"y": expected})


def norm_of(shape):
    return {name: positive(*shape) for name in "sbmv"}


def with_no_axes(operator):
    operator.attribute.append(helper.make_attribute("axes", [], attr_type=AttributeProto.INTS))
    return operator


IMAGE = {"x": positive(2, 3, 4, 5)}
DOUBLED = np.float32([1, 1, 2, 1.5])


@pytest.mark.parametrize(
    ("opset", "operator", "values"),
    [
        (7, node("BatchNormalization", ["x", *"sbmv"], ["y"], spatial=1), IMAGE | norm_of([3])),
        (8, node("BatchNormalization", ["x", *"sbmv"], ["y"], spatial=0), IMAGE | norm_of([3, 4, 5])),
        *[(7, node(name, ["x", "x", "x"], ["y"]), IMAGE) for name in ("Max", "Min", "Sum", "Mean")],
        *[(7, node("Upsample", ["x"], ["y"], mode=mode, scales=DOUBLED), IMAGE) for mode in ("nearest", "linear")],
        *[(9, node("Upsample", ["x", "s"], ["y"], mode=m), IMAGE | {"s": DOUBLED}) for m in ("nearest", "linear")],
        (9, node("Scatter", ["x", "i", "u"], ["y"], axis=1), {"x": positive(1, 3), "i": [[2, 0]], "u": positive(1, 2)}),
        (13, node("LayerNormalization", ["x", "s", "b"], ["y"]), IMAGE | norm_of([5])),
        (13, node("Concat", ["e", "x"], ["y"], axis=1), {"x": positive(2, 3), "e": positive(0, 0)}),
        (13, node("Concat", ["x", "e", "x"], ["y"], axis=0), {"x": positive(2, 3), "e": positive(0, 5)}),
        (13, node("Concat", ["x", "e"], ["y"], axis=1), {"x": positive(2, 0), "e": positive(3, 0)}),
        (11, with_no_axes(node("Squeeze", ["x"], ["y"])), {"x": positive(1, 2, 1)}),
        (13, node("Squeeze", ["x", "axes"], ["y"]), {"x": positive(1, 2, 1), "axes": NO_AXES}),
        (13, node("Squeeze", ["x", "axes"], ["y"]), {"x": positive(1, 2, 1), "axes": [0, -3]}),
    ],
    ids=lambda value: getattr(value, "op_type", value if isinstance(value, int) else ""),
)
def test_old_and_loose_forms(device, opset, operator, values):
    expect_as_onnxruntime(device, opset, [operator], values)


def test_a_spatial_batch_norm_after_a_convolution(device):
    nodes = [node("Conv", ["x", "w"], ["c"]), node("BatchNormalization", ["c", *"sbmv"], ["y"], spatial=1)]
    expect_as_onnxruntime(device, 7, nodes, IMAGE | {"w": positive(2, 3, 2, 2)} | norm_of([2]))


@pytest.mark.parametrize("opset", [9, 10])
@pytest.mark.parametrize("padding", ["SAME_UPPER", "SAME_LOWER"])
def test_a_transposed_convolution_pads_automatically(device, opset, padding):
    for kernel, (stride, extra) in itertools.product([1, 2, 3], [(1, 0), (2, 0), (3, 1)]):
        attributes = {"auto_pad": padding, "strides": [stride], "output_padding": [extra]}
        values = {"x": positive(1, 1, 3), "w": positive(1, 2, kernel), "b": positive(2)}
        expect_as_onnxruntime(device, opset, [node("ConvTranspose", ["x", "w", "b"], ["y"], **attributes)], values)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("coordinates", ["align_corners", "tf_crop_and_resize"])
def test_the_corners_are_those_of_the_rounded_length(device, mode, coordinates):
    resize = node("Resize", ["x", "roi", "s"], ["y"], mode=mode, coordinate_transformation_mode=coordinates)
    for scale in (0.5, 0.6, 1.3):
        values = {"x": positive(7, 9), "roi": np.float32([0, 0, 1, 1]), "s": np.float32([scale, scale])}
        expect_as_onnxruntime(device, 13, [resize], values)


def test_align_corners_halves_seven_values(device):
    x = {"x": np.arange(7, dtype="f4")}
    resize = node("Resize", ["x", "", "s"], ["y"], mode="linear", coordinate_transformation_mode="align_corners")
    expect(load(make_model([resize], x, ["y"], {"s": np.float32([0.5])}), device), x, {"y": [0, 3, 6]})


@pytest.mark.parametrize("region", [[0, 1], [0.1, 1], [1, 0], [0.7, 0]])
def test_a_region_that_ends_with_the_image_is_never_outside_it(device, region):
    attributes = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": -9.0}
    resize = node("Resize", ["x", "roi", "", "size"], ["y"], mode="linear", **attributes)
    inputs = {"x": np.ones(1, "f4"), "size": np.array([1])}
    model = load(make_model([resize], inputs, ["y"], {"roi": np.float32(region)}), device)
    for length, size in [(11, 15), *itertools.product(range(2, 24, 3), range(2, 30, 5))]:
        outputs = model.run({"x": np.ones(length, "f4"), "size": np.array([size])})
        np.testing.assert_allclose(outputs["y"], np.ones(size), rtol=1e-6)


def example_of(attribute):
    """A value that the schema allows for it."""
    if attribute.default_value.type != AttributeProto.UNDEFINED:
        return attribute.default_value
    kind = AttributeProto.AttributeType.Name(int(attribute.type))
    value = {"INT": 1, "FLOAT": 1.0, "INTS": [1, 1], "FLOATS": [1.0], "STRINGS": ["Tanh"] * 3}.get(kind)
    value = {"direction": "LEFT", "equation": "i"}.get(attribute.name, value)
    return value and helper.make_attribute(attribute.name, value)


def test_every_version_of_every_operator_loads_with_all_its_attributes():
    table = re.search(r"\| Family \| Operators \|\n.*?\n(.*?)\n\n", (ROOT / "docs/onnx.md").read_text(), re.DOTALL)[1]
    names = {name for row in table.splitlines() for name in row.split("|")[2].split()}
    names = {name for name in names if onnx.defs.has(name)} - {"Constant", "If", "Loop", "Scan", "SequenceMap"}
    refused, tried = {}, set()
    for name, opset in itertools.product(names, range(7, onnx.defs.onnx_opset_version() + 1)):
        if not onnx.defs.has(name, opset):
            continue
        schema = onnx.defs.get_schema(name, opset)
        if schema.deprecated and name in ("Upsample", "Scatter"):
            continue
        operator = node(name, ["x"] * min(schema.max_input, 8), ["y"])
        operator.attribute.extend(filter(None, map(example_of, schema.attributes.values())))
        tried.add(name)
        try:
            load(make_model([operator], IMAGE, ["y"], opset=opset))
        except NotImplementedError as error:
            refused[name, opset] = str(error)
    assert (refused, tried) == ({}, names)
