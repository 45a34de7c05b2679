"""A weight is held once, however many nodes use it, and the memory limit counts it once."""

import gc

import numpy as np
import pytest
import tenon
from onnx import TensorProto
from onnx.helper import make_node as node
from onnx.reference import ReferenceEvaluator
from onnx_graphs import make_model
from onnx_support import expect, load

USES = 8


def normal(*shape):
    return (np.random.default_rng(shape).normal(size=shape) / 16).astype("f4")


def rewritten(op, **attributes):
    stored = normal(256, 256).astype("f2" if op == "Cast" else "f4")
    nodes = [node(op, ["w"], [f"w{i}"], **attributes) for i in range(USES)]
    nodes += [node("MatMul", [f"v{i}", f"w{i}"], [f"v{i + 1}"]) for i in range(USES)]
    return nodes, normal(2, 256), {"w": stored}


def towers(norm_of):
    nodes = [node("Conv", [f"v{i}", "w"], [f"c{i}"]) for i in range(USES)]
    norms = [node("BatchNormalization", [f"c{i}", *[norm_of(i)] * 4], [f"v{i + 1}"]) for i in range(USES)]
    scales = {norm_of(i): np.full(256, 0.5 + i / 16, "f4") for i in range(USES)}
    return [*sum(zip(nodes, norms, strict=True), ())], normal(1, 256, 2, 2), {"w": normal(256, 256, 1, 1)} | scales


def towers_of_two_norms():
    nodes, x, constants = towers(lambda i: "s")
    for i, norm in enumerate(nodes[1::2]):
        nodes.insert(3 * i + 1, node("BatchNormalization", [f"c{i}", *"ssss"], [f"once{i}"]))
        norm.input[0] = f"once{i}"
    return nodes, x, constants


def unrolled_rnn():
    nodes = [node("RNN", [f"v{i}", "w", "r"], ["", f"v{i + 1}"], hidden_size=256) for i in range(USES)]
    return nodes, normal(1, 2, 256), {"w": normal(1, 256, 256), "r": normal(1, 256, 256)[:, ::-1]}


@pytest.mark.parametrize(
    ("graph", "matrices"),
    [
        pytest.param(rewritten("Cast", to=TensorProto.FLOAT), 1, id="cast"),
        pytest.param(rewritten("Neg"), 1, id="negated"),
        pytest.param(towers(lambda i: "s"), 1, id="one norm"),
        pytest.param(towers(lambda i: f"s{i}"), 2, id="many norms"),  # One is folded, and the rest share the original.
        pytest.param(towers_of_two_norms(), 1, id="two norms in a row"),
        pytest.param(unrolled_rnn(), 3, id="recurrent"),  # cpu keeps R in two orders.
    ],
)
def test_a_shared_weight_is_not_copied_for_each_use(graph, matrices):
    nodes, x, constants = graph
    proto = make_model(nodes, {"v0": x}, [f"v{USES}"], constants)
    gc.collect()
    tenon.release_cached_memory("cpu")
    before = tenon.memory_stats("cpu").in_use
    model = load(proto)
    assert tenon.memory_stats("cpu").in_use - before < (matrices + 0.5) * 256 * 256 * 4
    expect(model, {"v0": x}, {f"v{USES}": ReferenceEvaluator(proto).run(None, {"v0": x})[0]}, 1e-4)


def test_the_limit_counts_tied_codes_once():
    codes = np.random.default_rng(0).integers(-8, 8, (1024, 256)).astype("i1")
    nodes = [node("DequantizeLinear", ["codes", "scale"], ["w"])]
    nodes += [node("Gemm", [x, "w"], [y], transB=1) for x, y in ("ay", "bz")]
    inputs = {"a": normal(1, 256), "b": -normal(1, 256)}
    proto = make_model(nodes, inputs, ["y", "z"], {"codes": codes, "scale": np.float32(0.5)})
    model = load(proto, memory_limit=codes.nbytes * 3 // 2)
    expect(model, inputs, {"y": inputs["a"] @ codes.T / 2, "z": inputs["b"] @ codes.T / 2}, 1e-4)


def test_the_limit_counts_a_quantised_lstm_as_the_floats_that_it_holds():
    codes, scale, zero = np.ones((1, 128, 512), "i1"), np.ones(1, "f4"), np.zeros(1, "i1")
    lstm = node("DynamicQuantizeLSTM", ["x", "w", "r", *[""] * 5, *"szsz"], ["y"], domain="com.microsoft")
    proto = make_model([lstm], {"x": normal(1, 1, 128)}, ["y"], {"w": codes, "r": -codes, "s": scale, "z": zero})
    proto.opset_import.add(domain="com.microsoft", version=1)
    with pytest.raises(MemoryError, match="weights take more than its memory limit"):
        load(proto, memory_limit=2 * codes.size * 4 - 1)
    assert load(proto, memory_limit=3 * codes.size * 4).outputs.keys() == {"y"}
