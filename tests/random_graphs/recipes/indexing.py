"""Gathers and scatters."""

import numpy as np

from ..operands import with_extent
from ..table import recipe
from ..values import ANY, F16, F32, I32, I64, INTEGERS, NUMBERS, is_filled
from .reductions import filled_axes


def is_indexable(x):
    return x.rank > 0 and is_filled(x.shape)


def _indices(g, dtype, shape, bounds):
    """Below `bounds`, which broadcasts along the last axis; negative too, where the opset allows."""
    bounds = np.array(bounds)
    return g.fresh(dtype, shape, lambda random, shape: random.integers(-bounds * (g.opset >= 11), bounds, shape))


@recipe("Gather", ANY, where=filled_axes, rounds=(), weight=3)
def gather(g, op, x):
    axis = g.choice(filled_axes(x))
    indices = _indices(g, g.choice(INTEGERS), g.shape(g.choice([0, 1, 1, 2])), min(x.shape[axis]))
    return g.node(op, x, indices, axis=g.signed(axis, x.rank))


@recipe("GatherElements", ANY, where=is_indexable, rounds=())
def gather_elements(g, op, x):
    axis = g.randrange(x.rank)
    indices = _indices(g, g.choice(INTEGERS), with_extent(x.shape, axis, g.randint(1, 4)), min(x.shape[axis]))
    return g.node(op, x, indices, axis=g.signed(axis, x.rank))


@recipe("GatherND", ANY, where=is_indexable, rounds=())
def gather_nd(g, op, x):
    batch = g.randint(0, min(1, x.rank - 1)) if g.has_attribute(op, "batch_dims") else 0
    bounds = [min(extent) for extent in x.shape[batch : g.randint(batch + 1, x.rank)]]
    leading = (*x.shape[:batch], g.randint(1, 3))
    like = [(x.dtype, (*leading, *x.shape[batch + len(bounds) :]), x.is_exact)]
    return g.node(op, x, _indices(g, I64, (*leading, len(bounds)), bounds), batch_dims=batch or None, like=like)


def _reduction(g, op, x):
    """Only with one may indices repeat."""
    if not g.has_attribute(op, "reduction") or x.dtype not in (F32, I32, I64):
        return None
    return g.maybe("add", *(["max", "min"] if g.opset >= 18 else []))


@recipe("Scatter ScatterElements", NUMBERS, where=is_indexable, rounds=[F16])
def scatter_elements(g, op, x):
    axis, reduction = g.randrange(x.rank), _reduction(g, op, x)
    bound = min(x.shape[axis])
    shape = with_extent(x.shape, axis, count := g.randint(1, bound))

    def distinct(random, shape):
        return random.random((*shape[:axis], bound, *shape[axis + 1 :])).argsort(axis).take(range(count), axis)

    indices = _indices(g, I64, shape, bound) if reduction else g.fresh(g.choice(INTEGERS), shape, distinct)
    options = {"reduction": reduction} if reduction else {}
    return g.node(op, x, indices, g.operand(x.dtype, shape), axis=g.signed(axis, x.rank), **options)


@recipe("ScatterND", NUMBERS, where=is_indexable, rounds=[F16])
def scatter_nd(g, op, x):
    bounds, reduction = [min(extent) for extent in x.shape[: g.randint(1, x.rank)]], _reduction(g, op, x)
    places = np.argwhere(np.ones(bounds))
    count = g.randint(1, min(4, len(places)))
    indices = g.fresh(I64, (count, len(bounds)), lambda random, shape: random.choice(places, count, bool(reduction)))
    return g.node(op, x, indices, g.operand(x.dtype, (count, *x.shape[len(bounds) :])), reduction=reduction)
