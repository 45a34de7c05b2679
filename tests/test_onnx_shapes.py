"""Models whose shapes change: their results and their memory."""

import sys
import textwrap

import numpy as np
import onnx
import pytest
import tenon
from conftest import BUILD, succeed
from large_graphs import KINDS, serialized
from onnx.helper import make_node as node
from onnx.reference import ReferenceEvaluator
from onnx_graphs import encoder, make_model, token_ids
from onnx_support import expect, load

MEASURING = """
import re, numpy, tenon

def megabytes(field="VmRSS"):
    return int(re.search(field + r":\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1000

tenon.set_thread_count(1)
start = megabytes()
"""


def measured(script):
    """The numbers that it prints, in a process of its own."""
    printed = succeed(
        sys.executable, "-c", MEASURING + textwrap.dedent(script), PYTHONPATH=BUILD / "bindings" / "python"
    )
    return [float(word) for word in printed.split()]


def test_every_length_is_right_among_others(device):
    proto = encoder()
    model, oracle = load(proto, device), ReferenceEvaluator(proto)
    for batch, length in [(1, 7), (3, 40), (1, 7), (2, 1), (3, 40), (1, 70), (1, 7)]:
        inputs = token_ids(batch, length)
        expect(model, inputs, {"y": oracle.run(None, inputs)[0]}, 1e-4)


@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_the_first_run_and_the_hundredth_give_the_same_bits(dtype, device):
    model = load(encoder(dtype), device)
    results = set()
    for run in range(100):
        results.add(np.asarray(model.run(token_ids(1, 23))["y"]).tobytes())
        model.run(token_ids(1, run % 40 + 1))  # The arena moves as these grow.
        if run % 30 == 29:
            tenon.release_cached_memory(device)  # It is planned again.
    assert len(results) == 1


@pytest.mark.uninstrumented
def test_memory_is_flat_over_2000_shapes_and_comes_back(tmp_path):
    onnx.save(encoder(width=128), tmp_path / "m.onnx")
    early, late, after = measured(f"""
        model = tenon.onnx.Model("{tmp_path}/m.onnx")
        shapes = [(batch, length) for batch in range(1, 21) for length in range(1, 101)]
        numpy.random.default_rng(0).shuffle(shapes)
        for i, shape in enumerate([(20, 100), *shapes]):
            model.run({{"ids": numpy.ones(shape, "i8")}})
            if i in (300, 2000):
                print(megabytes() - start)
        del model
        print(megabytes() - start)
    """)
    assert late - early < 3
    assert after < early / 2 and after < 15


def test_all_shapes_share_one_arena(device):
    nodes = [node("Softmax", ["x"], ["a"]), node("Softmax", ["a"], ["b"]), node("ReduceSum", ["b"], ["y"], keepdims=0)]
    model = load(make_model(nodes, {"x": np.ones((1, 1), "f4")}, ["y"]), device, memory_limit=12 << 20)
    for rows in range(1000, 1012):  # Each needs 8 MB.
        expect(model, {"x": np.ones((rows, 1000), "f4")}, {"y": np.float32(rows)}, 1e-4)


@pytest.mark.uninstrumented
@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("is_tied", [False, True])
def test_weights_exist_once_even_while_loading_and_outlast_the_file(tmp_path, external, is_tied):
    table = np.random.default_rng(0).normal(size=(25_000, 1000)).astype("f4")  # 100 MB
    nodes = [node("Gather", ["table", "ids"], ["x"]), node("Transpose", ["table"], ["w"])] if is_tied else []
    inputs = {"ids": np.arange(8)} if is_tied else {"x": table[:8]}
    weights = {"table": table} if is_tied else {"w": table.T}
    model = make_model([*nodes, node("MatMul", ["x", "w"], ["y"])], inputs, ["y"], weights)
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=external, location="m.data")
    np.savez(tmp_path / "inputs.npz", **inputs)
    peak, corner = measured(f"""
        model = tenon.onnx.Model("{tmp_path}/m.onnx")
        for name in ("m.onnx", "m.data"):
            open("{tmp_path}/" + name, "w").close()
        y = [model.run(dict(numpy.load("{tmp_path}/inputs.npz")))["y"] for _ in range(3)][-1]
        print(megabytes("VmHWM") - start, y[-1, -1].item())
    """)
    assert peak < 120
    assert corner == pytest.approx(table[7] @ table[-1], abs=1e-3)


@pytest.mark.uninstrumented
def test_a_weight_that_a_pass_has_replaced_is_gone(tmp_path):
    nodes = [node("Neg", ["w"], ["n"]), node("Transpose", ["n"], ["t"]), node("MatMul", ["x", "t"], ["y"])]
    w = np.ones((8000, 1000), "f4")
    onnx.save(make_model(nodes, {"x": w}, ["y"], {"w": w}), tmp_path / "m.onnx")
    [held] = measured(f"""
        model = tenon.onnx.Model("{tmp_path}/m.onnx")
        print(megabytes() - start)
    """)
    assert held < 42


@pytest.mark.parametrize(("kind", "step"), list(zip(KINDS, (4, 2, 5), strict=True)))
def test_a_graph_of_100_000_nodes_runs(kind, step):
    model = tenon.onnx.Model(serialized(KINDS[kind](100_000)), "cpu")
    assert model.run({"x": np.arange(4, dtype="f4")[None]})["y"].tolist() == [[100_000 // step + i for i in range(4)]]


def test_a_model_may_be_part_of_a_compiled_function(device):
    proto, inputs = encoder(layers=1), token_ids(2, 5)
    model = load(proto, device)
    doubled = tenon.compile(lambda ids: model.run({"ids": ids})["y"] * 2)
    for ids in (inputs["ids"], inputs["ids"][::-1].copy()):
        [expected] = ReferenceEvaluator(proto).run(None, {"ids": ids})
        np.testing.assert_allclose(np.asarray(doubled(tenon.asarray(ids, device=device))), 2 * expected, atol=1e-4)


@pytest.mark.parametrize("end", [node("Identity", ["n"], ["end"]), node("ArgMax", ["x"], ["end"])])
def test_a_compiled_function_refuses_a_model_that_reads_values_on_the_host(end):
    inputs = {"x": np.arange(100, dtype="f4"), "n": np.array([3])}
    model = load(make_model([end, node("Slice", ["x", "zero", "end"], ["y"])], inputs, ["y"], {"zero": [0]}))
    with pytest.raises(ValueError, match="reads values on the host"):
        tenon.compile(lambda x, n: model.run({"x": x, "n": n})["y"])(*map(tenon.asarray, inputs.values()))


def test_values_wait_for_later_segments(device):
    """Each of thousands of segments passes all the earlier values by."""
    count = 3000
    nodes = [node("Next", [f"v{i}"], [f"w{i}"]) for i in range(count)]
    nodes += [node("Add", [f"w{i}", "one"], [f"v{i + 1}"]) for i in range(count)]
    nodes += [node("Concat", [f"v{i}" for i in range(count + 1)], ["y"], axis=0)]
    inputs = {"v0": np.zeros(1, "f4")}
    model = load(
        make_model(nodes, inputs, ["y"], {"one": np.float32(1)}), device, operators={("", "Next"): lambda x: x}
    )
    expect(model, inputs, {"y": np.arange(count + 1)})
