"""If, on each kind of condition that Tenon tells apart."""

import numpy as np
from onnx import TensorProto

from ..case import subgraph
from ..integers import integer
from ..table import recipe
from ..values import ANY, BOOL, F32, SCENARIOS, Extent

MAX_DEPTH = 2


def any_condition(g):
    """A condition, and its truth in each scenario unless that changes from run to run."""
    match g.choice(["constant", "input", "shape", "flag", "data", "data"]):
        case "constant":
            truth = g.chance()
            return g.constant(truth, BOOL), Extent.of(truth)
        case "input":
            truths = Extent(g.chance() for _ in SCENARIOS)
            return g.scenario_input([np.array([truth]) for truth in truths]), truths
        case "shape":
            extent = g.choice(g.pick(ANY, lambda x: x.rank > 0).shape)
            length = g.node("Cast", integer(g, extent), to=TensorProto.FLOAT)
            return g.node("Greater", length, g.constant(1, F32)), extent.map(lambda n: n > 1)
        case "flag":
            return g.input(BOOL, ()), None
        case _:
            total = g.node("ReduceSum", g.pick([F32], lambda x: x.is_exact and x.rank > 0), keepdims=0)
            return g.node("Greater", total, g.constant(0, F32)), None


def fill(g):
    """Adds a few random nodes to a subgraph."""
    for _ in range(g.randint(0, 3) if g.depth <= MAX_DEPTH else 0):
        g.grow()


def _branch(g, models, fits):
    """A graph with a result that fits each of `models`, and those results."""
    with g.branch() as nodes:
        fill(g)
        results = []
        for model in models:
            result = g.find(lambda y, x=model: y.dtype == x.dtype and fits(x, y)) or model
            is_own = any(result.name in node.output for node in nodes) and result not in results
            results.append(result if is_own else g.node("Identity", result))
    return subgraph(nodes, [], results), results


@recipe("If", ANY, weight=7)
def if_(g, op, x):
    condition, truths = any_condition(g)
    models = [x, g.pick(ANY)] if g.chance(0.3) else [x]
    may_differ = truths is not None and g.opset >= 11

    def fits(a, b):
        return a.rank == b.rank if may_differ else a.shape == b.shape

    def merged(a, b):
        pairs = zip(a.shape, b.shape, strict=True)
        shape = [Extent((m if truths[s] else n)[s] for s in SCENARIOS) for m, n in pairs] if may_differ else a.shape
        return a.dtype, shape, a.is_exact and b.is_exact

    (then, thens), (otherwise, otherwises) = (_branch(g, models, fits) for _ in range(2))
    like = list(map(merged, thens, otherwises))
    return g.node(op, condition, then_branch=then, else_branch=otherwise, outputs=len(models), like=like)
