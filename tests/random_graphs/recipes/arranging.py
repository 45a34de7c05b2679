"""Views, and operators that only move values."""

from ..integers import integer
from ..operands import with_extent
from ..table import recipe
from ..values import ANY, F32, I64, NARROW_FLOATS, NUMBERS, ONE, Extent, is_filled

INT64_MAX = 2**63 - 1


def has_axes(x):
    return x.rank > 0


@recipe("Transpose", ANY, where=lambda x: x.rank > 1, rounds=(), weight=4)
def transpose(g, op, x):
    return g.node(op, x, perm=g.sample(range(x.rank), x.rank) if g.chance(0.8) else None)


@recipe("Reshape", ANY, where=has_axes, rounds=(), weight=4)
def reshape(g, op, x):
    start = g.randrange(x.rank)
    stop = g.randint(start + 1, x.rank)
    merged = Extent.product(x.shape[start:stop])
    factor = g.choice([n for n in range(1, 5) if all(length % n == 0 for length in merged)])
    middle = g.choice([[merged], [merged.map(lambda length: length // factor), Extent.of(factor)]])
    shape = [*x.shape[:start], *middle, *x.shape[stop:]]
    if not is_filled(shape) and g.has_attribute(op, "allowzero"):
        return g.node(op, x, shape=shape, allowzero=1)
    # A 0 copies the extent at its place, which is right only before the axes that change.
    if not is_filled(shape[start:]):
        return g.node(op, x, shape=[g.choice([0, extent]) for extent in x.shape])
    target = [g.choice([0, extent]) if axis < start else extent for axis, extent in enumerate(shape)]
    if is_filled(shape) and g.chance():
        target[g.randrange(len(target))] = -1
    return g.node(op, x, shape=target)


@recipe("Flatten", ANY, where=has_axes, rounds=())
def flatten(g, op, x):
    return g.node(op, x, axis=g.maybe(x.rank, g.signed(g.randrange(x.rank), x.rank)))


@recipe("Squeeze", ANY, where=lambda x: ONE in x.shape, rounds=())
def squeeze(g, op, x):
    units = [axis for axis, extent in enumerate(x.shape) if extent == ONE]
    if all(extent == ONE or 1 not in extent for extent in x.shape) and g.chance(0.3):
        return g.node(op, x)
    return g.node(op, x, axes=[g.signed(axis, x.rank) for axis in g.sample(units, g.randint(1, len(units)))])


@recipe("Unsqueeze", ANY, rounds=(), weight=2)
def unsqueeze(g, op, x):
    rank = x.rank + g.choice([1, 1, 2])
    return g.node(op, x, axes=[g.signed(axis, rank) for axis in g.sample(range(rank), rank - x.rank)])


@recipe("Expand", ANY, rounds=(), weight=2)
def expand(g, op, x):
    shape = [g.choice(g.symbols) if extent == ONE else g.choice([ONE, extent]) for extent in x.shape]
    return g.node(op, x, shape=[*g.shape(g.randint(0 if shape else 1, 1)), *shape])


@recipe("Tile", NUMBERS, where=has_axes, rounds=())
def tile(g, op, x):
    return g.node(op, x, repeats=[g.choice([1, 1, 1, 2, 3, Extent([2, 1, 0, 1])]) for _ in x.shape])


@recipe("Concat", ANY, where=has_axes, rounds=(), weight=3)
def concat(g, op, x):
    axis = g.randrange(x.rank)
    extents = [g.choice([x.shape[axis], x.shape[axis], 0, 2, *g.symbols]) for _ in range(g.randint(0, 2))]
    operands = [x, *(g.operand(x.dtype, with_extent(x.shape, axis, extent)) for extent in extents)]
    g.shuffle(operands)
    return g.node(op, *operands, axis=g.signed(axis, x.rank))


@recipe("Split", ANY, where=lambda x: any(min(extent) > 1 for extent in x.shape), rounds=(), weight=2)
def split(g, op, x):
    axis = g.choice([axis for axis, extent in enumerate(x.shape) if min(extent) > 1])
    extent, signed = x.shape[axis], g.signed(axis, x.rank)
    if g.has_attribute(op, "num_outputs") and g.chance(0.4):
        return g.node(op, x, axis=signed, num_outputs=2, outputs=2)
    if not g.has_attribute(op, "num_outputs") and all(length % 2 == 0 for length in extent) and g.chance():
        return g.node(op, x, axis=signed, outputs=2)
    first = g.randint(1, min(extent) - 1)
    if g.has_attribute(op, "split"):
        return g.node(op, x, axis=signed, split=[first, extent[0] - first], outputs=2) if extent.is_fixed else x
    return g.node(op, x, axis=signed, split=[first, extent.map(lambda length: length - first)], outputs=2)


@recipe("Slice", ANY, where=has_axes, rounds=(), weight=4)
def slice_(g, op, x):
    axes = g.sample(range(x.rank), g.randint(1, min(2, x.rank)))
    has_inputs = not g.has_attribute(op, "starts")

    def cut(extent):
        if has_inputs and g.chance(0.25):
            return g.choice([-1, INT64_MAX]), g.choice([0, -INT64_MAX]), g.choice([-1, -2])
        varying = [extent, extent.map(lambda length: g.randint(0, length))] if has_inputs else []
        return g.choice([0, 0, 1, -2]), g.choice([INT64_MAX, INT64_MAX, -1, 3, *varying]), g.choice([1, 1, 2])

    starts, ends, steps = map(list, zip(*(cut(x.shape[axis]) for axis in axes), strict=True))
    shape = x.shape
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        pairs = zip(x.shape[axis], Extent.of(end), strict=True)
        lengths = Extent(len(range(length)[start : stop : step if has_inputs else 1]) for length, stop in pairs)
        shape = with_extent(shape, axis, lengths)
    axes = [g.signed(axis, x.rank) for axis in axes]
    return g.node(op, x, starts=starts, ends=ends, axes=axes, steps=steps, like=[(x.dtype, shape, x.is_exact)])


@recipe("Pad", NARROW_FLOATS, where=lambda x: has_axes(x) and is_filled(x.shape), rounds=(), weight=2)
def pad(g, op, x):
    mode = g.maybe("constant", "edge", "reflect", *(["wrap"] if g.opset >= 19 else []))
    axes = g.sample(range(x.rank), g.randint(1, x.rank)) if g.opset >= 18 and g.chance(0.3) else None
    most = [2 if mode not in ("reflect", "wrap") else min(2, min(x.shape[a]) - 1) for a in axes or range(x.rank)]
    pads = [g.choice([0, g.randint(0, limit)]) for limit in most * 2]
    value = g.maybe(1.5) if mode == "constant" else None
    return g.node(op, x, mode=mode, pads=pads, value=value, constant_value=value, axes=axes)


@recipe("Trilu", (F32, I64), where=lambda x: x.rank > 1, rounds=())
def trilu(g, op, x):
    return g.node(op, x, integer(g, g.randint(-2, 2)) if g.chance() else None, upper=g.maybe(0))
