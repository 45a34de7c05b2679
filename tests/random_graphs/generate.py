"""Makes a case from a seed."""

from random import Random

import onnx

from . import recipes  # noqa: F401 (It fills the table.)
from .builder import Builder
from .case import Case, needed, reads
from .table import OPERATORS, exists
from .values import SCENARIOS

# The draw is from a fixed range and is then capped, so that a seed gives the same nodes beside newer peers.
OPSETS = range(7, 30)
RUNS_TO_CAPTURE = 5  # A run finds the shape inputs; the next ones plan, record, replay and capture.


def generate(seed):
    """Each operator in turn is sure of a place, so any `len(OPERATORS)` seeds in a row cover them all."""
    featured = OPERATORS[sorted(OPERATORS)[seed % len(OPERATORS)]]
    g = _builder(seed, featured.op)
    for _ in range(g.randint(0, 5)):
        g.grow()
    required = g.grow(featured)[0]
    for _ in range(g.randint(1, 6)):
        g.grow()
    return _case(g, seed, _outputs(g, required), _schedule(g))


def generate_alone(op, seed):
    """A case of that operator's recipe and nothing else, with one run."""
    g = _builder(seed, op)
    return _case(g, seed, list(dict.fromkeys(x.name for x in g.grow(OPERATORS[op]))), SCENARIOS[:1]).pruned()


def _builder(seed, op):
    opsets = [min(opset, onnx.defs.onnx_opset_version()) for opset in OPSETS]
    return Builder(seed, Random(f"opset {seed}").choice([opset for opset in opsets if exists(op, opset)]))


def _case(g, seed, outputs, scenarios):
    runs = [{name: draw(g.numpy, scenario) for name, draw in g.inputs.items()} for scenario in scenarios]
    return Case(seed, g.opset, g.values, g.constants, g.nodes, outputs, runs)


def _outputs(g, required):
    """Most values that nothing reads, so that a few steps are dead, and some that are read, inputs among them."""
    read = set().union(*map(reads, g.nodes))
    outputs = [x for x in g.pool + g.leaves if g.chance(0.1 if x.name in read else 0.9)]
    if required.name not in needed(g.nodes, [x.name for x in outputs]):
        outputs.append(required)
    if g.chance(0.2):
        outputs.append(g.node("Identity", g.choice(outputs)))
    return [x.name for x in outputs]


def _schedule(g):
    """The scenario of each run: bursts of each, shuffled, so that a plan is left and come back to at every stage."""
    bursts = []
    for scenario in SCENARIOS:
        first = g.randint(1, RUNS_TO_CAPTURE)
        bursts += [[scenario] * first, [scenario] * (RUNS_TO_CAPTURE + 1 - first)]
    g.shuffle(bursts)
    return [scenario for burst in bursts for scenario in burst]
