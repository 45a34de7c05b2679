"""Loading and running ONNX models, as the node tests do not try it."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
import tenon
from conftest import run, succeed
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node as node
from onnx.reference import ReferenceEvaluator
from onnx_graphs import make_model
from onnx_support import RUNS, expect, load

RANDOM = np.random.default_rng(0)
X = np.arange(6, dtype="f4").reshape(2, 3)
AFFINE = make_model([node("MatMul", ["x", "w"], ["y"])], {"x": X}, ["y"], {"w": X.T})
AFFINE.graph.input[0].CopyFrom(helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", 3]))


def normal(*shape):
    return RANDOM.normal(size=shape).astype("f4")


def branch(*nodes):
    return helper.make_graph(nodes, "branch", [], [helper.make_empty_tensor_value_info(nodes[-1].output[0])])


def test_shape_inputs_and_shapes_are_never_stale(device):
    inputs = {"x": X, "shape": np.array([3, 2])}
    model = load(
        make_model([node("Relu", ["x"], ["r"]), node("Reshape", ["r", "shape"], ["y"])], inputs, ["y"]), device
    )
    for rows, shape in [(2, [3, 2]), (2, [6, 1]), (4, [6, -1]), (2, [3, 2]), (0, [0, 3])]:
        x = normal(rows, 3)
        expect(model, {"x": x, "shape": np.array(shape)}, {"y": np.maximum(x, 0).reshape(shape)})


def test_what_computed_data_decides_is_decided_at_every_run(device):
    nodes = [
        node("Mul", ["x", "x"], ["squares"]),
        node("Neg", ["x"], ["negated"]),
        node("ArgMax", ["x"], ["end"]),
        node("Slice", ["squares", "zero", "end"], ["head"]),
        node("Shape", ["head"], ["length"]),
        node("Greater", ["end", "fifty"], ["late"]),
        node(
            "If",
            ["late"],
            ["chosen"],
            then_branch=branch(node("Identity", ["negated"], ["a"])),
            else_branch=branch(node("Size", ["x"], ["n"]), node("CastLike", ["n", "x"], ["b"])),
        ),
    ]
    outputs = ["head", "length", "chosen", "squares"]
    model = load(make_model(nodes, {"x": normal(100)}, outputs, {"zero": [0], "fifty": [50]}), device)
    for end in (10, 10, 90, 20, 70, 0):
        x = normal(100)
        x[end] = 9
        expected = {"head": x[:end] ** 2, "length": [end], "chosen": -x if end > 50 else 100, "squares": x**2}
        expect(model, {"x": x}, expected)


def test_an_initializer_that_is_an_input_may_be_replaced(device):
    nodes = [node("Neg", ["w"], ["n"]), node("Add", ["x", "n"], ["y"])]
    model = load(make_model(nodes, {"x": X, "w": X}, ["y"], {"w": X * 2}), device)
    assert list(model.inputs) == ["x"]
    for given, expected in [({}, -X), ({"w": X * 3}, -2 * X), ({}, -X)]:
        expect(model, {"x": X} | given, {"y": expected})


def test_an_output_that_a_branch_knew_beforehand_is_the_callers_own(device):
    branches = {side: branch(node("Shape", ["x"], [side])) for side in ("then_branch", "else_branch")}
    nodes = [
        node("ReduceMax", ["x"], ["most"]),
        node("Cast", ["most"], ["c"], to=9),
        node("If", ["c"], ["y"], **branches),
    ]
    model = load(make_model(nodes, {"x": normal(100)}, ["y"]), device)
    for _ in range(RUNS):
        y = model.run({"x": normal(100)})["y"]
        y += 1
        assert y.tolist() == [101]


@pytest.mark.parametrize(
    "nodes",
    [
        [node("Resize", ["x", "", "", "huge"], ["y"])],
        [node("Expand", ["one", "huge"], ["list"]), node("Reshape", ["x", "list"], ["y"])],
    ],
    ids=["table", "list"],
)
def test_a_limit_on_memory_covers_what_numbers_in_the_file_ask_for(nodes):
    x = normal(2)
    model = load(make_model(nodes, {"x": x}, ["y"], {"huge": [1 << 28], "one": [1]}))
    tenon.set_memory_limit(100 << 20, device="cpu")
    try:
        with pytest.raises(MemoryError, match="limit"):
            model.run({"x": x})
    finally:
        tenon.set_memory_limit(None, device="cpu")


@pytest.mark.parametrize("name", ["output_padding", "output_shape"])
@pytest.mark.parametrize("value", [-1, 2**63 - 1])
def test_a_transposed_convolution_refuses_lengths_that_would_overflow(name, value):
    x = normal(1, 1, 2)
    with pytest.raises(NotImplementedError, match=f"{name} is .{value}"):
        load(make_model([node("ConvTranspose", ["x", "x"], ["y"], **{name: [value]})], {"x": x}, ["y"]))


def test_an_unknown_operator_stays_text():
    with pytest.raises(NotImplementedError, match=r"A\\x1b\[2J node"):
        load(make_model([node("A\x1b[2J", ["x"], ["y"])], {"x": X}, ["y"]))


def test_outputs_are_the_callers_own(device):
    model = load(make_model([node("Identity", ["x"], ["y"])], {"x": X}, ["y", "x", "w"], {"w": X}), device)
    x = tenon.asarray(X.copy(), device=device)
    for _ in range(RUNS):
        for output in model.run({"x": x}).values():
            assert output.tolist() == X.tolist()
            output += 1


def test_a_batch_norm_is_folded_and_a_replay_is_fused(tmp_path):
    constants = {"w": normal(4, 3, 3, 3), **{name: np.abs(normal(4)) for name in "sbmv"}}
    nodes = [node("Conv", ["x", "w"], ["c"]), node("BatchNormalization", ["c", *"sbmv"], ["n"])]
    nodes += [node("Sin", ["n"], ["sine"]), node("Mul", ["sine", "n"], ["y"])]
    inputs = {"x": normal(2, 3, 6, 6)}
    model = make_model(nodes[::-1], inputs, ["y"], constants)
    [expected] = ReferenceEvaluator(make_model(nodes, inputs, ["y"], constants)).run(None, inputs)
    expect(load(model), inputs, {"y": expected}, 1e-4)

    onnx.save(model, tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", inputs["x"])
    trace = tmp_path / "trace.json"
    succeed("cli/tenon", "run", tmp_path / "m.onnx", "--input", f"x={tmp_path}/x.npy", "--repeat=1", TENON_TRACE=trace)
    assert [event["name"] for event in json.loads(trace.read_text())[-3:]] == ["copyCast", "packedConv", "fused"]


@pytest.mark.parametrize(
    ("opset", "operator", "expected"),
    [
        (9, node("Slice", ["x"], ["y"], starts=[1], ends=[9], axes=[1]), X[:, 1:]),
        (9, node("Clip", ["x"], ["y"], max=2.0), X.clip(max=2)),
        (9, node("Pad", ["x"], ["y"], pads=[0, 1, -1, 0], value=7.0), [[7, 0, 1, 2]]),
        (9, node("TopK", ["x"], ["y", ""], k=1), [[2], [5]]),
        (11, node("Softmax", ["x"], ["y"], axis=0), np.exp(X) / np.exp(X).sum()),
        (13, node("Softmax", ["x"], ["y"], axis=0), np.exp(X) / np.exp(X).sum(0)),
        (12, node("Split", ["x"], ["", "y"], axis=1, split=[1, 2]), X[:, 1:]),
        (12, node("Unsqueeze", ["x"], ["y"], axes=[-1, 0]), X[None, :, :, None]),
        (12, node("ReduceSum", ["x"], ["y"], axes=[0]), [[3, 5, 7]]),
        (17, node("ReduceMax", ["x"], ["y"], axes=[1], keepdims=0), [2, 5]),
        (6, node("Relu", ["x"], ["y"]), X),
    ],
)
def test_each_opset_has_its_own_meaning(opset, operator, expected):
    model = make_model([operator], {"x": X}, ["y"], opset=opset)
    model.opset_import.append(helper.make_opsetid("com.unused", 1))
    expect(load(model), {"x": X}, {"y": expected})


@pytest.mark.parametrize(
    ("operator", "constants", "expected"),
    [
        (
            node("Resize", ["x", "", "s"], ["y"]),
            {"x": np.ones((10, 10), "f4"), "s": np.float32([0.7, 0.9])},
            np.ones((7, 9)),
        ),
        (
            node("BatchNormalization", ["x", *"ssss"], ["y"], epsilon=0.0),
            {"x": X[0], "s": np.float32([4])},
            [-4, -2, 0],
        ),
        (
            node("RNN", ["x", "w", "w", "", "n", "h"], ["", "y"], activations=["relu"]),
            {
                "x": np.ones((1, 2, 1), "f4"),
                "w": np.float32([[[2]]]),
                "n": np.int32([0, 1]),
                "h": np.ones((1, 2, 1), "f4"),
            },
            [[[0], [4]]],
        ),
    ],
)
def test_corners_that_the_node_tests_miss(operator, constants, expected):
    others = {name: x for name, x in constants.items() if name != "x"}
    expect(load(make_model([operator], {"x": constants["x"]}, ["y"], others)), {"x": constants["x"]}, {"y": expected})


def test_a_plan_keeps_only_the_known_values_that_it_uses():
    nodes = [node("Shape", ["x"], ["shape"]), node("ConstantOfShape", ["shape"], ["m0"])]
    nodes += [node("Cos", [f"m{i}"], [f"m{i + 1}"]) for i in range(30)] + [node("Min", ["x", "m30"], ["y"])]
    x = np.ones(1 << 20, "f4")
    model = load(make_model(nodes, {"x": x}, ["y"]))
    tenon.set_memory_limit(80 << 20, device="cpu")
    try:
        expect(model, {"x": x}, {"y": x * 0.73908})
    finally:
        tenon.set_memory_limit(None, device="cpu")


def test_threads_share_a_model(device):
    model = load(AFFINE, device)

    def work(rows):
        x = np.full((rows % 3 + 1, 3), rows, "f4")
        expect(model, {"x": x}, {"y": x @ X.T})

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(60)))


def test_inputs_are_cast_only_where_that_is_safe():
    model = load(AFFINE)
    for x in (X.astype("f8") + 1e-12, X.astype("i8"), X.astype(">f2"), np.asfortranarray(X), X.tolist()):
        expect(model, {"x": x}, {"y": X @ X.T})
    with pytest.raises(TypeError, match=r'"x" is int64, and the model takes float32 \[batch, 3\]'):
        model.run({"x": np.full((1, 3), 2**24 + 1)})
    with pytest.raises(ValueError, match=r'"x" is missing; the model takes "x" of float32 \[batch, 3\]'):
        model.run({})
    with pytest.raises(ValueError, match=r'no input "X"; the model takes "x"'):
        model.run({"X": X})
    with pytest.raises(ValueError, match=r"is \[3, 2\], and the model takes float32 \[batch, 3\]"):
        model.run({"x": X.T})


def test_an_error_while_running_names_the_node():
    model = load(make_model([node("Add", ["x", "w"], ["y"], "sum")], {"x": X}, ["y"], {"w": X}))
    with pytest.raises(ValueError, match=r'Add node "sum": add: the shapes \[3, 2\] and \[2, 3\]'):
        model.run({"x": X.T})
    expect(model, {"x": X}, {"y": 2 * X})


def test_one_error_lists_all_that_is_unsupported(tmp_path):
    nested = branch(node("StringSplit", ["x"], ["d"], "inner"))
    nodes = [
        node("Conv", ["x"], ["a"], domain="com.microsoft.nchwc"),
        node("Relu", ["a"], ["b"], "second", slope=2.0),
        node("Pad", ["b", "x"], ["c"], "third", mode="mirror"),
        node("Gelu", ["c"], ["e"], "fourth"),
        node("Fused", ["e"], ["f"], "fifth", domain="com.example"),
        node("Adam", ["f", "half"], ["g"], domain="ai.onnx.preview.training"),
        node("If", ["yes"], ["y"], then_branch=nested, else_branch=branch(node("Abs", ["g"], ["h"]))),
    ]
    model = make_model(nodes, {"x": X}, ["y"], {"half": 0.5, "yes": True}, opset=19)
    with pytest.raises(NotImplementedError) as error:
        load(model)
    lines = str(error.value).splitlines()[1:]
    words = ["ORT_ENABLE_EXTENDED", "slope", "mirror", "from opset 20", "com.example.Fused", "train", "inner"]
    assert all(word in line for word, line in zip(words, lines, strict=True))
    assert [line.count("in opset 19") for line in lines] == [0, 1, 1, 1, 0, 0, 1]  # Each domain has its own.
    onnx.save(model, tmp_path / "m.ONNX", "protobuf")
    assert "Tenon cannot run it:\n" + "\n".join(lines) in succeed("cli/tenon", "show", tmp_path / "m.ONNX")


def nested_ifs(depth):
    inner = node("Identity", ["x"], ["y0"])
    for i in range(depth):
        inner = node(
            "If", ["c"], [f"y{i + 1}"], else_branch=branch(node("Neg", ["x"], ["n"])), then_branch=branch(inner)
        )
    return make_model([inner], {"x": X}, [f"y{depth}"], {"c": True}).SerializeToString()


def with_weight(**fields):
    model = onnx.ModelProto.FromString(AFFINE.SerializeToString())
    model.graph.initializer[0].CopyFrom(TensorProto(name="w", data_type=TensorProto.FLOAT, **fields))
    return model.SerializeToString()


def external(dims=(3, 2), **entries):
    pairs = [onnx.StringStringEntryProto(key=key, value=str(value)) for key, value in entries.items()]
    return with_weight(dims=dims, data_location=TensorProto.EXTERNAL, external_data=pairs)


def of_nodes(*nodes):
    return make_model(nodes, {"x": X}, ["y"]).SerializeToString()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "truncated, or not an ONNX model"),
        (AFFINE.SerializeToString()[:60], "truncated"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (of_nodes(node("Add", ["x", "z"], ["y"], "loop"), node("Neg", ["y"], ["z"])), 'cycle.*"loop"'),
        (of_nodes(node("Neg", ["z"], ["y"])), '"z", which nothing defines'),
        (of_nodes(node("Neg", ["x"], ["y"]), node("Abs", ["x"], ["y"])), '"y" is defined twice'),
        (with_weight(dims=[2**40, 2], raw_data=b"1234"), '"w".*takes 8796093022208 bytes, and it has 4'),
        (with_weight(dims=[-3, 2]), "negative"),
        (with_weight(dims=[3, 2], float_data=[1]), "takes 6 values, and it has 1"),
        (external(location="../secret"), "outside the model's folder"),
        (external(location="/secret"), "outside the model's folder"),
        (external(location="link"), "outside the model's folder"),
        (external(location="absent"), "cannot read its data"),
        (external(location="short", offset=8), "short is truncated"),
        (external((2**40, 2), location="short"), "short is truncated"),
        (external(location="short", offset="-1"), "not a count of bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unsound_file_is_refused_with_its_cause(tmp_path, content, words):
    folder = tmp_path / "model"
    folder.mkdir()
    for file in (tmp_path / "secret", folder / "short"):
        file.write_bytes(bytes(24))
    (folder / "link").symlink_to(tmp_path / "secret")
    (folder / "m.onnx").write_bytes(content)
    with pytest.raises(OSError, match=f"m.onnx: .*{words}"):
        tenon.onnx.Model(folder / "m.onnx")


def test_graphs_nest_up_to_the_limit():
    expect(tenon.onnx.Model(nested_ifs(30)), {"x": X}, {"y30": X})

    def field(number, data):
        length, prefix = len(data), b""
        while length > 127:
            length, prefix = length >> 7, prefix + bytes([length & 127 | 128])
        return bytes([number << 3 | 2]) + prefix + bytes([length]) + data

    graph = b""  # The onnx package cannot itself nest this deep.
    for _ in range(33):
        graph = field(1, field(5, field(6, graph) + onnx.AttributeProto(type=5).SerializeToString()))
    with pytest.raises(OSError, match="nested more than 32 deep"):
        tenon.onnx.Model(field(7, graph) + field(8, b"\x10\x0d"))


def test_external_data_loads_from_a_path_or_a_given_folder(tmp_path):
    folder = tmp_path / "mes modèles"
    (folder / "data").mkdir(parents=True)
    (folder / "data" / "w.bin").write_bytes(b"odd" + X.T.tobytes())
    content = external(location="data/w.bin", offset=3, length=24)
    (folder / "m.onnx").write_bytes(content)
    for model in (tenon.onnx.Model(folder / "m.onnx"), tenon.onnx.Model(content, folder=folder)):
        expect(model, {"x": X}, {"y": X @ X.T})
    snapshot = tmp_path / "snapshot"  # As a download cache has it.
    (snapshot / "data").mkdir(parents=True)
    for name in ("m.onnx", "data/w.bin"):
        (snapshot / name).symlink_to((folder / name).rename(folder / name[-3:]))
    expect(tenon.onnx.Model(snapshot / "m.onnx"), {"x": X}, {"y": X @ X.T})
    with pytest.raises(OSError, match="no folder was given"):
        tenon.onnx.Model(content)


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"])
def test_values_in_typed_fields_load(dtype):
    values = np.array([0, 1, -3.5 if "f" in dtype else 100]).astype(dtype)
    model = make_model([], {}, ["w"])
    model.graph.initializer.append(helper.make_tensor("w", numpy_helper.from_array(values).data_type, [3], values))
    expect(load(model), {}, {"w": values}, 0)


def test_the_command_shows_and_runs_a_model(tmp_path, device):
    onnx.save(AFFINE, path := tmp_path / "m.onnx")
    np.save(x := tmp_path / "x=1.npy", X)
    assert succeed("cli/tenon", "show", path).splitlines() == [
        "opset: 21",
        "input: x  float32 [batch, 3]",
        "output: y  ?",
        "operator: MatMul  1",
        "Tenon can run it.",
    ]
    options = ["--backend", device, "--input", f"x={x}", "--output", tmp_path / "y.npz", "--repeat", 3]
    _, row, latency = succeed("cli/tenon", "run", path, *options).splitlines()
    assert row.split() == ["y", "float32", "[2,", "2]", "5", "50", "20.75", "0"]
    assert "over 3 warm runs: median" in latency
    assert np.load(tmp_path / "y.npz")["y"].tolist() == (X @ X.T).tolist()
    assert run("cli/tenon", "run", path, "--input", "x").returncode == 2
    failed = run("cli/tenon", "run", path)
    assert (failed.returncode, 'the model takes "x"' in failed.stderr) == (1, True)


def test_any_byte_of_a_bool_but_zero_is_true():
    model = make_model([], {}, ["w"])
    model.graph.initializer.append(
        TensorProto(name="w", data_type=TensorProto.BOOL, dims=[4], raw_data=bytes([0, 1, 2, 255]))
    )
    assert np.asarray(load(model).run({})["w"]).view("u1").tolist() == [0, 1, 1, 1]


def test_a_file_cannot_call_the_operators_that_passes_make():
    with pytest.raises(NotImplementedError, match="does not have this operator"):
        load(make_model([node("tenon.Narrow", ["x"], ["y"])], {"x": X}, ["y"]))


def test_no_bin_of_a_steady_signal_leaves_its_phase_undefined(device):
    """Kokoro's unvoiced frames are such a signal, and its phase is the arctangent of a quotient."""
    signal = np.float32(-0.04358487) + np.spacing(np.float32(0.04)) * np.random.default_rng(0).integers(-2, 3, 20000)
    inputs = {"x": signal.astype("f4").reshape(1, -1, 1)}
    constants = {"step": np.int64(5), "window": np.hanning(21)[:20].astype("f4")}
    model = make_model([node("STFT", ["x", "step", "window"], ["y"])], inputs, ["y"], constants)
    assert np.asarray(load(model, device).run(inputs)["y"]).any(-1).all()
