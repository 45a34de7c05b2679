"""Operands for the recipes that need a certain shape or certain contents."""

from functools import partial

from .values import DYNAMIC, Extent, exact_numbers, is_filled


def with_extent(shape, axis, extent):
    return (*shape[:axis], Extent.of(extent), *shape[axis + 1 :])


def combined(function, *extents):
    """The function of those ints or extents, in each scenario."""
    return Extent(map(function, *map(Extent.of, extents)))


def varying(g, least, most):
    """An extent in that range, which may change between scenarios, and whose bounds may too."""
    least, most = Extent.of(least), Extent.of(most)
    if max(least) <= min(most) and g.chance():
        return Extent.of(g.randint(max(least), min(most)))
    return combined(g.randint, least, most)


def drawn(g, dtype, shape, draw=None, is_exact=True):
    """As `Builder.fresh`, but sometimes computed by a Transpose, which leaves a view with unusual strides."""
    if len(shape) < 2 or g.chance(0.7):
        return g.fresh(dtype, shape, draw, is_exact)
    draw = draw or partial(exact_numbers, dtype=dtype)
    stored = g.fresh(dtype, shape[::-1], lambda random, shape: draw(random, shape=shape[::-1]).T, is_exact)
    return g.node("Transpose", stored)


def tensor(g, dtype, shape):
    """A value in scope, or a new one."""
    return g.operand(dtype, shape) if g.chance() else drawn(g, dtype, shape)


def uniform(g, dtype, shape, low, high):
    return drawn(g, dtype, shape, lambda random, shape: random.uniform(low, high, shape), is_exact=False)


def between(g, dtype, shape, low, high):
    """Integers from `low` to `high`, both included."""
    return drawn(g, dtype, shape, lambda random, shape: random.integers(low, high + 1, shape))


def settled(g, x):
    """`x`, which has a dynamic extent, and its first few slices, padded to a shape that other recipes can use."""
    axis, count = x.shape.index(DYNAMIC), g.randint(1, 6)
    shape = with_extent(x.shape, axis, count)
    if not is_filled(shape):
        return [x]
    padded = g.node("Concat", x, g.fresh(x.dtype, shape), axis=axis, like=[(x.dtype, x.shape, x.is_exact)])
    return [x, g.node("Slice", padded, starts=[0], ends=[count], axes=[axis], like=[(x.dtype, shape, x.is_exact)])]
