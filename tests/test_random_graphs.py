"""Random graphs beside ONNX Runtime and `onnx.reference`, and proof that this check can fail.

TENON_RANDOM_GRAPHS sets the number of graphs on each device, and TENON_RANDOM_SEED the first seed.
"""

import math
import os
import re
from dataclasses import replace

import numpy as np
import onnx
import pytest
from conftest import ROOT
from onnx_support import load
from random_graphs import containers, control_flow, peers
from random_graphs.builder import Builder
from random_graphs.case import Case, walk
from random_graphs.generate import generate
from random_graphs.judge import Verdict, judge
from random_graphs.shrink import shrink
from random_graphs.table import OPERATORS, is_contrib, name_of
from random_graphs.trace import Tracer
from random_graphs.values import F16, F32

QUICK_COUNT = len(OPERATORS)  # Enough to feature every operator.
COUNT = int(os.environ.get("TENON_RANDOM_GRAPHS", 0))
FIRST_SEED = int(os.environ.get("TENON_RANDOM_SEED", 0))
MAX_UNJUDGED_SHARE = 0.03
MAX_FAILURES = 5
DOCS = ROOT / "docs" / "onnx.md"
PASSES = ["fold-constants", "merge-repeats", "dead-nodes", "qdq", "lookup-tables", "integer-weights"]
PASSES += ["quantized-weights", "dequantize-constants", "batch-norms", "gelus", "silus", "norms"]
PASSES += ["layer-scales", "masks", "siblings", "pack-weights", "epilogues", "layers", "elementwise"]
RANDOM = {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}


def tenon_on(device, **options):
    return lambda model: load(model, device, **options).run


def test_random_graphs(device, tmp_path):
    require_all_right(tenon_on(device), range(COUNT or QUICK_COUNT), tmp_path)


@pytest.mark.parametrize("device", ["cpu", "cuda", "vulkan"], indirect=True)
@pytest.mark.parametrize("skipped", [*([name] for name in PASSES), PASSES], ids=[*PASSES, "all"])
def test_random_graphs_without_a_pass(skipped, device, tmp_path):
    """Each pass gets half of the graphs, and all of them together get every graph."""
    seeds = range(math.ceil(COUNT * 2 / 5) or QUICK_COUNT)
    seeds = seeds if skipped == PASSES or len(seeds) == 1 else seeds[PASSES.index(skipped[0]) % 2 :: 2]
    require_all_right(tenon_on(device, skip_passes=skipped), seeds, tmp_path)


def test_those_are_all_the_passes():
    with pytest.raises(ValueError, match=f"the passes are {', '.join(PASSES)}$"):
        load(generate(0).model(), skip_passes=["none of them"])
    assert re.findall(r"^\| `([a-z-]+)` \| `\w+` \|", DOCS.read_text(), re.M) == PASSES


def require_all_right(runtime, seeds, tmp_path):
    reports, runs, unjudged = [], 0, 0
    for seed in (FIRST_SEED + offset for offset in seeds):
        (tmp_path / "seed").write_text(f"{seed}\n")  # All that a crash leaves.
        case = generate(seed)
        verdict = judge(case, runtime)
        runs, unjudged = runs + len(case.runs), unjudged + verdict.unjudged
        if verdict.failure:
            case, failure = shrink(case, verdict.failure, runtime)
            case.save(folder := tmp_path / f"seed_{seed}")
            reports.append(f"TENON_RANDOM_SEED={seed} TENON_RANDOM_GRAPHS=1: {failure}\n{case}\nSaved in {folder}")
        if len(reports) == MAX_FAILURES:
            break
    if reports:
        pytest.fail("\n\n".join(reports), pytrace=False)
    assert unjudged <= MAX_UNJUDGED_SHARE * runs, f"no peer could judge {unjudged} of {runs} runs"


@pytest.fixture(scope="module")
def quick_cases():
    return [generate(seed) for seed in range(QUICK_COUNT)]


def operators_in(nodes):
    return [name_of(node) for node in walk(nodes)]


def test_every_documented_operator_has_a_recipe_and_reaches_an_output(quick_cases):
    table = re.search(r"^\| Family \| Operators \|\n.*\n((?:\|.*\n)+)", DOCS.read_text(), re.M)
    documented = {op for row in table[1].splitlines() for op in row.split("|")[2].split()}
    assert set(filter(onnx.defs.has, documented)) - RANDOM == {op for op in OPERATORS if not is_contrib(op)}
    assert set(OPERATORS) == {op for case in quick_cases for op in operators_in(case.pruned().nodes)}


def test_the_quick_seeds_span_the_opsets_dtypes_and_odd_extents(quick_cases):
    inputs = [x for case in quick_cases for run in case.runs for x in run.values()]
    assert {case.opset for case in quick_cases} >= set(range(7, 27))
    assert {x.dtype.name for x in inputs} >= {
        "float16",
        "float32",
        "float64",
        "int32",
        "int64",
        "bool",
        "int8",
        "uint8",
    }
    assert {extent for x in inputs for extent in x.shape} >= {0, 1, 33}


def test_a_case_is_a_function_of_its_seed(quick_cases):
    for case in quick_cases[:20]:
        again = generate(case.seed)
        assert again.model() == case.model()
        np.testing.assert_equal(again.runs, case.runs)


def traced(case):
    def run(inputs):
        values = Tracer(case).trace(inputs)
        return {name: values[name] for name in case.outputs}

    return lambda model: run


def test_a_trace_follows_subgraphs_and_containers_as_onnx_runtime_does(quick_cases):
    interpreted, compared = {*containers.OPERATORS, *control_flow.OPERATORS}, set()
    for case in (case.pruned() for case in quick_cases):
        if (ops := interpreted & set(operators_in(case.nodes))) and peers.onnx_runtime(case.model())(case.runs[0]):
            assert not judge(replace(case, runs=case.runs[:1]), traced(case)).failure
            compared |= ops
    assert compared >= {"If", "Loop", "Scan", "SequenceInsert", "ConcatFromSequence", "OptionalGetElement"}


# Planted faults. ONNX Runtime plays the runtime under test, so that these hold whatever Tenon does.


def with_outputs_changed(change):
    """`change(outputs, history)` also gets the outputs of the earlier runs."""

    def runtime(model):
        peer, history = peers.onnx_runtime(model), []

        def run(inputs):
            history.append(change(peer(inputs), history))
            return history[-1]

        return run

    return runtime


def with_operator_swapped(op, other):
    def runtime(model):
        model = onnx.load_from_string(model.SerializeToString())
        for node in walk(model.graph.node):
            node.op_type = other if node.op_type == op else node.op_type
        return peers.onnx_runtime(model)

    return runtime


def first_failure(cases, runtime):
    runnable = (case for case in cases if all(map(peers.onnx_runtime(case.model()), case.runs)))
    failures = ((case, judge(case, runtime).failure) for case in runnable)
    return shrink(*next(found for found in failures if found[1]), runtime)


@pytest.mark.parametrize(("op", "other"), [("Sub", "Add"), ("Softmax", "LogSoftmax"), ("Floor", "Ceil")])
def test_one_wrong_operator_is_shrunk_to_that_node(quick_cases, op, other):
    cases = [case for case in quick_cases if op in operators_in(case.nodes) and len(case.nodes) > 8]
    case, failure = first_failure(cases, with_operator_swapped(op, other))
    assert (operators_in(case.nodes), len(case.runs), failure.kind) == ([op], 1, "a wrong output")


def test_a_fault_in_the_third_run_is_shrunk_to_three_runs(quick_cases):
    def zeros_in_the_third_run(outputs, history):
        return {name: np.zeros_like(x) for name, x in outputs.items()} if len(history) == 2 else outputs

    case, failure = first_failure(quick_cases, with_outputs_changed(zeros_in_the_third_run))
    assert (len(case.runs), failure.run) == (3, 2)
    assert len(case.nodes) <= 1


def test_an_output_that_the_next_run_overwrites_is_found(quick_cases):
    def overwrite_the_last(outputs, history):
        for name, x in history[-1].items() if history else ():
            if x.shape == outputs[name].shape:
                x[...] = outputs[name]
        return outputs

    case, failure = first_failure(quick_cases, with_outputs_changed(overwrite_the_last))
    assert (len(case.runs), failure.run) == (2, 0)


def test_an_exception_is_a_failure_that_is_shrunk_and_saved(quick_cases, tmp_path):
    def refusing(model):
        if "Transpose" in operators_in(model.graph.node):
            raise NotImplementedError("Transpose")
        return peers.onnx_runtime(model)

    case, failure = first_failure([case for case in quick_cases if "If" not in operators_in(case.nodes)], refusing)
    assert str(failure) == "an exception in run 0: NotImplementedError: Transpose"
    case.save(tmp_path / "case")
    assert operators_in(onnx.load(tmp_path / "case" / "model.onnx").graph.node) == ["Transpose"]
    np.testing.assert_equal(dict(np.load(tmp_path / "case" / "run_0.npz")), case.runs[0])


def small_case(build, x):
    g = Builder(seed=0, opset=21)
    given = g.input(x.dtype, x.shape)
    output = build(g, given)
    return Case(0, g.opset, g.values, g.constants, g.nodes, [output.name], [{given.name: x}])


def changing_each_output(function):
    return with_outputs_changed(lambda outputs, _: {name: function(x) for name, x in outputs.items()})


@pytest.mark.parametrize(
    ("dtype", "change", "fails"),
    [
        (F32, np.zeros_like, True),
        (F16, np.zeros_like, True),
        (F32, lambda y: y * np.float32(1.001), True),
        (F32, lambda y: y * np.nan, True),
        (F32, lambda y: y[None], True),
        (F32, lambda y: y.astype("f8"), True),
        (F32, lambda y: np.nextafter(y, np.float32(1)), False),
    ],
    ids=["zeros", "half-zeros", "scaled", "nan", "shape", "dtype", "last-bit"],
)
def test_an_error_is_measured_against_the_size_of_the_result(dtype, change, fails):
    case = small_case(lambda g, x: g.node("Softmax", x), np.linspace(-1, 1, 2000).astype(dtype))
    assert bool(judge(case, changing_each_output(change)).failure) == fails


def test_cancellation_excuses_rounding_and_no_more():
    case = small_case(lambda g, x: g.node("Sub", g.node("Tanh", x), g.node("Tanh", x)), np.ones(4, F32))
    assert judge(case, changing_each_output(lambda y: y + np.float32(1e-7))) == Verdict(unjudged=1)
    assert judge(case, changing_each_output(lambda y: y + np.float32(1e-3))).failure


def test_a_discontinuity_may_not_read_a_rounded_value():
    with pytest.raises(AssertionError, match="discontinuous"):
        small_case(lambda g, x: g.node("ArgMax", g.node("Tanh", x)), np.ones(4, F32))


def test_the_reference_decides_where_onnx_runtime_cannot(monkeypatch):
    case = small_case(lambda g, x: g.node("Neg", x), np.ones(4, F32))
    monkeypatch.setitem(peers.PEERS, "ONNX Runtime", lambda model: lambda inputs: None)
    assert judge(case, peers.onnx_runtime) == Verdict()
    assert judge(case, changing_each_output(np.abs)).failure


def test_a_run_that_no_peer_makes_is_counted():
    case = small_case(lambda g, x: g.node("Neg", x), np.ones(4, F32))
    case = replace(case, nodes=[onnx.helper.make_node("Unknown", case.nodes[0].input, case.outputs)])
    assert judge(case, tenon_on("cpu")) == Verdict(unjudged=1)
