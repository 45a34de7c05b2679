"""Loops, sequences and optionals: their corners, their errors, and what they cost."""

import threading

import numpy as np
import pytest
import tenon
from onnx import TensorProto, helper
from onnx.helper import make_node as node
from onnx_graphs import make_model
from onnx_support import expect, load, trace_of

X = np.array([1, 2], "f4")


def loop(body, inputs, outputs, carried=("v",), results=("next",), goes_on="go"):
    """The body takes "i", "go" and the carried values, and declares no type."""
    ports = [
        [helper.make_empty_tensor_value_info(name) for name in side]
        for side in (["i", "go", *carried], [goes_on, *results])
    ]
    return node("Loop", inputs, outputs, "repeat", body=helper.make_graph(body, "body", *ports))


def counted(body, results=("next",), outputs=("y",), constants=None):
    return make_model(
        [loop(body, ["n", "", "x"], outputs, results=results)], {"n": np.array(0), "x": X}, outputs, constants
    )


DOUBLING = counted([node("Add", ["v", "v"], ["next"]), node("Neg", ["v"], ["item"])], ["next", "item"], ["y", "all"])


@pytest.mark.parametrize("count", [0, -3])
def test_a_loop_of_no_trips_keeps_its_values_and_the_shape_of_its_scan_output(count, device):
    expect(load(DOUBLING, device), {"n": count, "x": X}, {"y": X, "all": np.zeros((0, 2))})


def test_each_count_has_its_own_result(device):
    model = load(DOUBLING, device)
    for count in (1, 5, 2, 17):
        expect(model, {"n": count, "x": X}, {"y": X * 2**count, "all": -X * 2 ** np.arange(count)[:, None]})


def test_a_body_is_planned_once_though_it_slices_by_the_trip(tmp_path):
    body = [
        node("Unsqueeze", ["i", "zero"], ["start"]),
        node("Add", ["start", "width"], ["end"]),
        node("Slice", ["signal", "start", "end"], ["window"]),
        node("Shape", ["window"], ["shape"]),
        node("Neg", ["shape"], ["negated"], "while planning"),
        node("Cast", ["negated"], ["term"], to=TensorProto.FLOAT),
        node("Sum", ["v", "window", "term"], ["next"]),
    ]
    proto = counted(body, constants={"zero": [0], "width": [2], "signal": np.arange(400, dtype="f4")})
    inputs = {"n": np.array(300), "x": X}
    expect(load(proto), inputs, {"y": X + np.arange(300).sum() + [0, 300] - 600})
    # What follows from shapes runs on the host as a plan is made, so it shows in the trace once for each plan.
    events = trace_of(proto, inputs, tmp_path)
    assert sum(event["args"].get("node") == "while planning" for event in events) == 1


def endless(body=(), **names):
    nodes = [loop([*body] or [node("Identity", ["v"], ["next"])], ["", "", "x"], **({"outputs": ["y"]} | names))]
    return make_model(nodes, {"x": X}, names.get("outputs", ["y"]))


def test_a_loop_that_never_ends_can_be_cancelled(device):
    model, stop = load(endless([node("Neg", ["v"], ["next"])]), device), threading.Event()
    threading.Timer(0.1, stop.set).start()
    with pytest.raises(InterruptedError, match='Loop node "repeat"'):
        model.run({"x": X}, cancel=stop)


def appending():
    body = [node("SequenceInsert", ["v", "x"], ["next"])]
    nodes = [node("SequenceEmpty", [], ["none"]), loop(body, ["n", "", "none"], ["all"])]
    return make_model([*nodes, node("ConcatFromSequence", ["all"], ["y"], axis=0)], {"n": np.array(0), "x": X}, ["y"])


@pytest.mark.parametrize(
    ("proto", "inputs"),
    [
        (endless([node("Concat", ["v", "v"], ["next"], axis=0)]), {}),
        (endless(results=["next", "v"], outputs=["y", "all"]), {}),
        (appending(), {"n": 2**62}),
    ],
    ids=["a carried value", "a scan output", "a sequence"],
)
def test_a_loop_that_grows_stops_at_the_memory_limit(proto, inputs, device):
    with pytest.raises(MemoryError, match=r'Loop node "repeat".*memory limit'):
        load(proto, device, memory_limit=1 << 20).run({"x": np.ones(1000, "f4")} | inputs)


def test_a_long_sequence_is_built_an_item_at_a_time():
    """It would take minutes if appending copied the sequence."""
    expect(load(appending()), {"n": 100_000, "x": X}, {"y": np.tile(X, 100_000)})


def test_two_sequences_that_grow_from_one_stay_apart(device):
    nodes = [node("SequenceConstruct", ["x"], ["one"]), node("Neg", ["x"], ["negated"])]
    nodes += [node("SequenceInsert", ["one", item], [f"with_{item}"]) for item in ("x", "negated")]
    outputs = load(make_model(nodes, {"x": X}, ["one", "with_x", "with_negated"]), device).run({"x": X})
    lists = {name: [np.asarray(item).tolist() for item in items] for name, items in outputs.items()}
    assert lists == {"one": [[1, 2]], "with_x": [[1, 2], [1, 2]], "with_negated": [[1, 2], [-1, -2]]}
    outputs["with_x"][0][0] = 7
    assert (X[0], outputs["with_x"][1][0].item()) == (1, 1)


def test_an_empty_optional_is_none(device):
    kind = helper.make_optional_type_proto(helper.make_tensor_type_proto(TensorProto.FLOAT, [2]))
    ports = [[helper.make_value_info(name, kind)] for name in "xy"]
    model = load(helper.make_model(helper.make_graph([node("Identity", ["x"], ["y"])], "graph", *ports)), device)
    assert repr(model.inputs["x"]) == "optional float32 [2]"
    assert model.run({"x": None}) == model.run({}) == {"y": None}
    expect(model, {"x": X}, {"y": X})


def test_float16_precision_leaves_what_is_carried_as_it_is(device):
    body = [node("MatMul", ["v", "w"], ["turned"]), node("Tanh", ["turned"], ["next"])]
    w = np.array([[0.5, -1], [1, 0.25]], "f4")
    outputs = load(counted(body, ["next", "next"], ["y", "all"], {"w": w}), device, precision="float16").run(
        {"n": 2, "x": X}
    )
    assert outputs["y"].dtype == outputs["all"].dtype == "float32"
    np.testing.assert_allclose(outputs["y"], np.tanh(np.tanh(X @ w) @ w), atol=2e-3)


def sequence_of_x(*nodes):
    return [node("SequenceConstruct", ["x"], ["list"]), *nodes]


@pytest.mark.parametrize(
    ("nodes", "error", "words"),
    [
        ([loop([node("Neg", ["v"], ["next"])], ["x", "", "x"], ["y"])], ValueError, r"trip count is float32 \[2\]"),
        ([loop([node("Neg", ["v"], ["next"])], ["five", "", "x"], ["y"], goes_on="v")], ValueError, "body's condition"),
        ([loop([node("Neg", ["v"], ["next"])], ["five", ""], ["y"])], NotImplementedError, "body has 3 inputs"),
        (
            [loop([node("Concat", ["v", "v"], ["next"], axis=0)], ["five", "", "x"], ["", "y"], results=["next", "v"])],
            ValueError,
            r"scan output 0 is float32 \[4\] in trip 1",
        ),
        (
            [loop([node("Gather", ["x", "i"], ["next"], "pick")], ["five", "", "x"], ["y"])],
            IndexError,
            '"pick".*index 2',
        ),
        (sequence_of_x(node("SequenceAt", ["list", "five"], ["y"], "repeat")), IndexError, "position 5"),
        (sequence_of_x(node("SequenceInsert", ["list", "five"], ["y"], "repeat")), TypeError, "int64 cannot join"),
        (sequence_of_x(node("Neg", ["list"], ["y"], "repeat")), ValueError, "has a sequence"),
        (sequence_of_x(node("Reshape", ["x", "list"], ["y"], "repeat")), ValueError, "has a sequence"),
        ([node("SequenceLength", ["x"], ["y"], "repeat")], ValueError, "not a sequence"),
        ([node("Optional", [], ["none"]), node("OptionalGetElement", ["none"], ["y"], "repeat")], ValueError, "empty"),
    ],
)
def test_an_error_names_the_node(nodes, error, words):
    with pytest.raises(error, match=f'node "repeat".*{words}'):
        load(make_model(nodes, {"x": X}, ["y"], {"five": 5})).run({"x": X})


def test_a_loop_of_a_fixed_count_can_be_compiled():
    model = load(
        make_model([loop([node("Add", ["v", "v"], ["next"])], ["n", "", "x"], ["y"])], {"x": X}, ["y"], {"n": 3})
    )
    compiled = tenon.compile(lambda x: model.run({"x": x})["y"])
    for x in (X, -X, 3 * X):
        np.testing.assert_array_equal(compiled(tenon.asarray(x)), 8 * x)
