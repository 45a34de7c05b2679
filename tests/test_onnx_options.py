"""What an application asks of a model: its options, and those of a run."""

import gc
import itertools
import signal
import sys
import threading
import weakref

import numpy as np
import onnx
import pytest
import tenon
from accuracy import require_close
from conftest import BUILD, succeed
from onnx import TensorProto, helper
from onnx.helper import make_node as node
from onnx.reference import ReferenceEvaluator
from onnx_graphs import encoder, make_model, token_ids
from onnx_support import RUNS, expect, kernels_of, load

X = np.arange(6, dtype="f4").reshape(2, 3)
TWO_HEADS = make_model(
    [node("Neg", ["x"], ["negated"]), node("Gather", ["x", "index"], ["picked"], "pick")],
    {"x": X, "index": np.array([0])},
    ["negated", "picked"],
)


def calling(function, *nodes, **options):
    """A model whose first node is `function`, from "x" to "y"."""
    model = make_model([node("Mine", ["x"], ["y"], "mine", domain="com.example"), *nodes], {"x": X}, ["y"])
    return load(model, operators={("com.example", "Mine"): function}, **options)


def test_threads_are_the_models_own():
    before = tenon.thread_count()
    expect(calling(lambda x: np.array(tenon.thread_count()), threads=before + 2), {"x": X}, {"y": before + 2})
    expect(calling(lambda x: np.array(tenon.thread_count())), {"x": X}, {"y": before})
    assert tenon.thread_count() == before


@pytest.mark.parametrize("level", ["none", "basic", "full"])
def test_each_level_of_optimization_is_right(level, device):
    proto, inputs = encoder(), token_ids(2, 11)
    expect(load(proto, device, optimization=level), inputs, {"y": ReferenceEvaluator(proto).run(None, inputs)[0]}, 1e-4)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"threads": -1}, "threads are -1"),
        ({"optimization": "most"}, "not one of none, basic, full"),
        ({"precision": "int8"}, "not one of float32"),
        ({"memory_limit": -1}, "negative"),
        ({"warm_up": {"length": (1, 4)}}, '"batch" has no range'),
        ({"warm_up": {"size": 1}}, r'no dimension "size"; those that vary are .*"batch", "length"'),
        ({"warm_up": {"batch": 1, "length": (4, 1)}}, "cannot go from 4 to 1"),
    ],
)
def test_a_bad_option_is_named(options, words):
    with pytest.raises(ValueError, match=words):
        load(encoder(), **options)


def test_a_float32_file_runs_in_float16(device):
    proto, inputs = encoder(), token_ids(2, 11)
    [expected] = ReferenceEvaluator(proto).run(None, inputs)
    y = np.asarray(load(proto, device, precision="float16").run(inputs)["y"])
    assert y.dtype == np.float32 and np.array_equal(y, y.astype("f2"))
    require_close(y, expected, 1e-2)


def test_float16_keeps_masks_finite_and_shapes_exact(device, tmp_path):
    nodes = [
        node("Shape", ["x"], ["shape"]),
        node("Cast", ["shape"], ["extents"], to=TensorProto.FLOAT),
        node("Cast", ["extents"], ["again"], to=TensorProto.INT64),  # float16 has no 2049.
        node("Reshape", ["x", "again"], ["same"]),
        node("Where", ["keep", "zero", "lowest"], ["mask"]),
        node("Add", ["same", "mask"], ["scores"]),
        node("Softmax", ["scores"], ["y"]),
    ]
    inputs = {"x": np.zeros((2, 2049), "f4"), "keep": np.array([[True], [False]])}
    model = make_model(nodes, inputs, ["y"], {"zero": np.float32(0), "lowest": np.finfo("f4").min})
    expect(load(model, device, precision="float16"), inputs, {"y": np.full((2, 2049), 1 / 2049, "f4")}, 1e-3)
    [softmax] = [
        event for event in kernels_of(model, inputs, tmp_path, "--precision=float16") if event["name"] == "softmax"
    ]
    assert softmax["args"]["dtype"] == "float16"


def test_float16_keeps_tiny_divisors_and_scales_of_a_resize(device):
    nodes = [node("ReduceL2", ["x"], ["norm"]), node("Max", ["norm", "tiny"], ["d"]), node("Div", ["x", "d"], ["unit"])]
    nodes += [node("Concat", ["one", "s"], ["scales"], axis=0), node("Resize", ["unit", "", "scales"], ["y"])]
    inputs = {"x": np.zeros((2, 10), "f4"), "s": np.float32([1.1])}
    model = make_model(nodes, inputs, ["y"], {"tiny": np.float32(1e-12), "one": np.float32([1])})
    expect(load(model, device, precision="float16"), inputs, {"y": np.zeros((2, 11))})


@pytest.mark.parametrize("precision", ["tf32", "bfloat16"])
@pytest.mark.parametrize("op", ["MatMul", "Conv"])
def test_a_gpu_rounds_its_operands_for_that_model_alone(op, precision, device):
    random = np.random.default_rng(0)
    x, w = (random.normal(size=(256, 256)).astype("f4") for _ in range(2))
    expected = x.astype("f8") @ w.astype("f8")
    if op == "Conv":
        x, w, expected = x.T.reshape(1, 256, 16, 16), w.T[..., None, None], expected.T.reshape(1, 256, 16, 16)
    proto = make_model([node(op, ["x", "w"], ["y"])], {"x": x}, ["y"], {"w": w})
    loose, strict = (
        np.asarray(load(proto, device, precision=name).run({"x": x})["y"]) for name in (precision, "float32")
    )
    assert np.abs(strict - expected).max() < 2e-4 and np.abs(loose - expected).max() < 0.5
    if (device, precision) != ("cpu", "bfloat16"):  # That rounds where there is AMX.
        assert (np.abs(loose - expected).max() > 2e-3) == (device == "cuda")


def test_a_memory_limit_refuses_weights_or_a_run_and_no_more(device):
    w = np.ones((1000, 256), "f4")
    nodes = [node("MatMul", ["x", "w"], ["p"]), node("Softmax", ["p"], ["y"])]
    proto = make_model(nodes, {"x": X}, ["y"], {"w": w})
    with pytest.raises(MemoryError, match="weights take more than its memory limit"):
        load(proto, device, memory_limit=w.nbytes - 1)
    model = load(proto, device, memory_limit=w.nbytes + (1 << 20))
    with pytest.raises(MemoryError, match=r"for its results, and the model's memory limit leaves 1048576"):
        model.run({"x": np.ones((600, 1000), "f4")})
    expect(model, {"x": np.ones((4, 1000), "f4")}, {"y": np.full((4, 256), 1 / 256, "f4")})


def test_a_memory_limit_counts_what_passes_between_segments_and_what_an_input_asks_for():
    x = np.ones(1 << 20, "f4")
    nodes = [node("Same", [f"v{i}"], [f"v{i + 1}"]) for i in range(4)] + [
        node("Max", [f"v{i}" for i in range(5)], ["y"])
    ]
    carrying = load(make_model(nodes, {"v0": x}, ["y"]), operators={("", "Same"): lambda x: x}, memory_limit=9 << 20)
    nodes = [node("Range", ["start", "n", "step"], ["all"]), node("ReduceSum", ["all"], ["y"], keepdims=0)]
    counting = load(make_model(nodes, {"n": np.array(1)}, ["y"], {"start": 5, "step": 3}), memory_limit=1 << 20)
    for model, inputs in [(carrying, {"v0": x}), (counting, {"n": np.array(20_000_000)})]:
        with pytest.raises(MemoryError, match="memory limit"):
            model.run(inputs)
    expect(counting, {"n": np.array(100_000)}, {"y": sum(range(5, 100_000, 3))}, 0)


def test_warm_up_covers_a_narrow_range_and_samples_a_wide_one_from_the_largest_down():
    def shapes_for(ranges):
        seen = []
        proto = make_model([node("Note", ["x"], ["y"])], {"x": X}, ["y"])
        proto.graph.input[0].CopyFrom(helper.make_tensor_value_info("x", TensorProto.FLOAT, ["rows", None]))
        load(proto, operators={("", "Note"): lambda x: (seen.append(x.shape), x)[1]}, warm_up=ranges)
        return seen

    assert sorted(shapes_for({"rows": (1, 3), "?": (4, 5)})) == list(itertools.product((1, 2, 3), (4, 5)))
    wide = shapes_for({"rows": (1, 1000), "?": (1, 1000)})
    assert (len(set(wide)), wide[0], wide[-1]) == (256, (1000, 1000), (1, 1))


def test_only_what_the_chosen_outputs_need_runs(device):
    model = load(TWO_HEADS, device)
    for _ in range(RUNS):
        outputs = model.run({"x": X, "index": np.array([7])}, outputs=["negated"])
        assert {name: y.tolist() for name, y in outputs.items()} == {"negated": (-X).tolist()}
        assert model.run({"x": X}, outputs=["negated"])["negated"].tolist() == (-X).tolist()
        assert model.run({"x": X, "index": np.array([1])}, outputs=["picked"])["picked"].tolist() == X[1:].tolist()
    with pytest.raises(ValueError, match=r'no output "y"; the model gives \["negated", "picked"\]'):
        model.run({"x": X, "index": np.array([1])}, outputs=["y"])


def test_outputs_go_into_the_callers_tensors_or_arrays(device):
    proto = encoder()
    model, oracle = load(proto, device), ReferenceEvaluator(proto)
    ids = tenon.zeros((2, 5), dtype="int64", device=device)
    own = [tenon.zeros((2, 5, 32), device=device) for _ in range(2)]
    targets = [*own, tenon.zeros((2, 5, 64), device=device)[..., ::2], np.zeros((2, 5, 32), "f4")]
    for run in range(16):  # On a GPU, tensors that keep coming back get a graph of their own.
        values = np.random.default_rng(run).integers(50, size=(2, 5))
        ids[...] = tenon.asarray(values, device=device)
        model.run({"ids": ids}, out={"y": (y := targets[run % 4])})
        require_close(np.asarray(y), oracle.run(None, {"ids": values})[0], 1e-4)


def test_an_output_may_go_into_an_input(device):
    model, x = load(TWO_HEADS, device), tenon.asarray(X.copy(), device=device)
    for sign in (1, -1, 1, -1):
        outputs = model.run({"x": x, "index": np.array([1])}, out={"negated": x})
        assert (outputs["picked"].tolist(), x.tolist()) == ((sign * X[1:]).tolist(), (-sign * X).tolist())


@pytest.mark.parametrize(
    ("out", "error", "words"),
    [
        ({"negated": np.ones((3, 2), "f4")}, ValueError, r'"negated" is \[2, 3\], and the tensor for it \[3, 2\]'),
        ({"negated": np.ones((2, 3), "f8")}, TypeError, '"negated" is float32, and the tensor for it float64'),
        ({"negated": np.broadcast_to(np.float32(1), (2, 3))}, ValueError, "read-only|repeat"),
        ({"other": np.ones((2, 3), "f4")}, ValueError, '"other" into, which is not among'),
    ],
)
def test_a_tensor_that_does_not_suit_is_refused_and_nothing_is_written(out, error, words):
    picked = np.ones((1, 3), "f4")
    with pytest.raises(error, match=words):
        load(TWO_HEADS).run({"x": X, "index": np.array([1])}, out=out | {"picked": picked})
    assert (picked == 1).all()


def test_a_run_into_tensors_copies_nothing(tmp_path):
    onnx.save(make_model([node("Softmax", ["x"], ["y"])], {"x": X}, ["y"]), tmp_path / "m.onnx")
    script = f"""if True:
        import numpy, tenon
        x, y = numpy.zeros((2, 2, 4), "f4")
        tenon.onnx.Model("{tmp_path}/m.onnx").run({{"x": x}}, out={{"y": y}})
        print(y.max())"""
    environment = {"PYTHONPATH": BUILD / "bindings" / "python", "TENON_TRACE": tmp_path / "trace.json"}
    assert succeed(sys.executable, "-c", script, **environment) == "0.25\n"
    assert "copyCast" not in (trace := (tmp_path / "trace.json").read_text()) and "softmax" in trace


def test_metadata_is_there_even_if_it_is_not_text():
    proto = make_model([], {"x": X}, ["x"])
    proto.producer_name, proto.producer_version, proto.doc_string, proto.model_version = "maker", "2.1", "Für Tests", 7
    helper.set_model_props(proto, {"labels": "cat,dog", "raw": "@@"})
    model = tenon.onnx.Model(proto.SerializeToString().replace(b"@@", b"\xff!"))
    assert (model.producer, model.description, model.version) == ("maker 2.1", "Für Tests", 7)
    assert model.metadata == {"labels": "cat,dog", "raw": "\ufffd!"}


@pytest.fixture(scope="module")
def endless():
    """One product that would take minutes, of few values, and a small input for it."""
    nodes = [
        node("Expand", ["x", "shape"], ["rows"]),
        node("MatMul", ["rows", "w"], ["p"]),
        node("ReduceMax", ["p"], ["y"]),
    ]
    inputs = {"x": np.ones((1, 1 << 16), "f4"), "shape": np.array([2, 1])}
    return load(make_model(nodes, inputs, ["y"], {"w": np.ones((1 << 16, 64), "f4")})), inputs


def test_another_thread_cancels_a_run_within_a_kernel(endless):
    model, inputs = endless
    cancel = threading.Event()
    threading.Timer(0.2, cancel.set).start()
    for given in (inputs | {"shape": np.array([1 << 22, 1])}, inputs):  # The second time, it is set already.
        with pytest.raises(InterruptedError, match="cancelled"):
            model.run(given, cancel=cancel)
    expect(model, inputs, {"y": [[1 << 16]]})


def test_a_signal_interrupts_a_run(endless):
    model, inputs = endless
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    with pytest.raises(KeyboardInterrupt):
        model.run(inputs | {"shape": np.array([1 << 22, 1])})
    signal.signal(signal.SIGALRM, before)
    expect(model, inputs, {"y": [[1 << 16]]})


def test_an_applications_operator_runs_every_time_and_may_give_any_shape(device):
    def above(x, absent, *, limit, tags, table):
        assert (absent, tags, table.tolist(), x.device) == (None, ["a", "b"], [1, 2], model.device)
        values = np.asarray(x)
        return values[values > limit], np.array(values.size)

    attributes = {"limit": 0.5, "tags": ["a", "b"], "table": helper.make_tensor("t", TensorProto.INT64, [2], [1, 2])}
    nodes = [node("Sin", ["x"], ["s"]), node("Above", ["s", ""], ["kept", "n"], domain="com.example", **attributes)]
    nodes += [node("ReduceSum", ["x"], ["total"], keepdims=0), node("Add", ["kept", "total"], ["y"])]
    model = load(make_model(nodes, {"x": X}, ["y", "n"]), device, operators={("com.example", "Above"): above})
    for x in (X, X / 2, X * 0):
        expect(model, {"x": x}, {"y": np.sin(x)[np.sin(x) > 0.5] + x.sum(), "n": 6})


def test_an_applications_operator_takes_the_place_of_tenons_and_is_never_folded():
    counter = itertools.count()
    proto = make_model([node("Erf", ["w"], ["a"]), node("Erf", ["w"], ["b"])], {}, ["a", "b"], {"w": X})
    model = load(proto, operators={("", "Erf"): lambda w: np.array(next(counter))})
    assert [[y.item() for y in model.run({}).values()] for _ in range(2)] == [[0, 1], [2, 3]]


def test_an_applications_operator_may_reuse_its_result(device):
    buffer = np.empty_like(X)
    nodes = [
        node("Neg", ["x"], ["n"]),
        node("Copy", ["x"], ["a"]),
        node("Copy", ["n"], ["b"]),
        node("Sub", "ab", ["y"]),
    ]
    operators = {("", "Copy"): lambda x: np.multiply(np.asarray(x), 1, out=buffer)}
    expect(load(make_model(nodes, {"x": X}, ["y"]), device, operators=operators), {"x": X}, {"y": 2 * X})


def test_what_an_applications_operator_does_wrong_comes_through():
    with pytest.raises(ZeroDivisionError, match=r'In the com\.example\.Mine node "mine"'):
        calling(lambda x: 1 / 0).run({"x": X})
    with pytest.raises(ValueError, match=r'com\.example\.Mine node "mine": it has 1 outputs, and the operator gives 0'):
        calling(lambda x: ()).run({"x": X})


def test_an_object_whose_model_calls_its_method_is_collected():
    class Owner:
        def __init__(self):
            self.model = calling(self.double)

        def double(self, x):
            return x * 2

    owner = Owner()
    expect(owner.model, {"x": X}, {"y": 2 * X})
    reference, owner = weakref.ref(owner), None
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize("device", ["reference", "cpu", "cuda", "vulkan"], indirect=True)
def test_an_error_in_a_kernel_names_the_node_in_every_run(device):
    model, bad = load(encoder(), device), {"ids": np.full((1, 4), 50)}
    for _ in range(RUNS + 1):
        with pytest.raises(IndexError, match=r'^Gather node "Gather_0": take: .*50'):
            np.asarray(model.run(bad)["y"])  # A GPU reports it at the next wait.
    assert np.isfinite(np.asarray(model.run(token_ids(1, 4))["y"])).all()
