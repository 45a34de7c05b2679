"""Operators whose data decides the shape of their result."""

import numpy as np

from ..integers import integers
from ..operands import drawn, settled, varying, with_extent
from ..table import RARE, recipe
from ..values import ANY, BOOL, DYNAMIC, F32, F64, I64, Extent, is_filled
from .indexing import is_indexable


@recipe("NonZero", ANY, where=lambda x: x.is_exact and x.rank > 0, weight=2 * RARE)
def non_zero(g, op, x):
    is_sparse = x.dtype == F32 and g.chance()
    places = g.node(op, g.node("Relu", x) if is_sparse else x, like=[(I64, (x.rank, DYNAMIC), True)])
    if g.opset >= 11 and is_filled(x.shape) and g.chance():  # As an exporter writes `x[mask]`.
        rows = g.node("Transpose", places, like=[(I64, (DYNAMIC, x.rank), True)])
        return settled(g, g.node("GatherND", x, rows, like=[(x.dtype, [DYNAMIC], True)]))
    return settled(g, places)


@recipe("Compress", ANY, where=lambda x: x.rank > 0, weight=RARE)
def compress(g, op, x):
    axis = g.maybe(*range(x.rank))
    length = Extent.product(x.shape) if axis is None else x.shape[axis]
    condition = g.operand(BOOL, [length if g.chance(0.7) else varying(g, 0, length)])
    like = [(x.dtype, [DYNAMIC] if axis is None else with_extent(x.shape, axis, DYNAMIC), x.is_exact)]
    return settled(g, g.node(op, x, condition, axis=axis if axis is None else g.signed(axis, x.rank), like=like))


@recipe("Unique", (F32, F64, I64), where=lambda x: x.is_exact and is_indexable(x), weight=2 * RARE)
def unique(g, op, x):
    axis = g.maybe(g.randrange(x.rank))
    if g.chance():  # So that whole slices repeat.
        x = g.node("Concat", x, g.operand(x.dtype, x.shape) if x.dtype == I64 else x, x, axis=axis or 0)
    shape = [DYNAMIC] if axis is None else with_extent(x.shape, axis, DYNAMIC)
    length = Extent.product(x.shape) if axis is None else x.shape[axis]
    extras = [(I64, [extent], True) for extent in (DYNAMIC, length, DYNAMIC)][: g.randint(0, 3)]
    like = [(x.dtype, shape, True), *(None if g.chance(0.2) else facts for facts in extras[:-1]), *extras[-1:]]
    made = g.node(op, x, axis=axis if axis is None else g.signed(axis, x.rank), sorted=g.maybe(0, 1), like=like)
    values, *others = made if extras else [made]
    return [*settled(g, values), *others]


@recipe("NonMaxSuppression", [F32], indirect=True, weight=2 * RARE)
def non_max_suppression(g, op, x):
    """Corners are small integers, so an overlap that equals a threshold does so exactly. No two scores are equal."""
    batch, classes, count = varying(g, 1, 2), varying(g, 1, 3), varying(g, 1, g.choice([6, 20, 80]))
    is_centred = g.maybe(0, 1)

    def boxes(random, shape):
        starts, sizes = random.integers(0, 5, (*shape[:2], 2)), random.integers(1, 5, (*shape[:2], 2))
        if is_centred:
            return np.concatenate([starts, sizes], -1)
        return np.concatenate([starts, starts + sizes * random.choice([1, 1, 1, -1], sizes.shape)], -1)

    def scores(random, shape):
        return (random.random(shape).argsort(-1) - 2) / 16

    def threshold(*options):
        return g.fresh(F32, g.choice([(), (1,)]), lambda random, shape: random.choice(options, shape))

    inputs = [drawn(g, F32, (batch, count, 4), boxes), drawn(g, F32, (batch, classes, count), scores)]
    inputs.append(integers(g, [g.choice([varying(g, 0, 4), 100, 2**63 - 1])]) if g.chance(0.95) else None)
    inputs += [threshold(0, 0.25, 0.37, 0.5, 1) if g.chance(0.9) else None, g.maybe(threshold(-1 / 32, 3 / 32))]
    return settled(g, g.node(op, *inputs, center_point_box=is_centred, like=[(I64, (DYNAMIC, 3), True)]))
