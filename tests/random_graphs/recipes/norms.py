"""Normalisations."""

import numpy as np

from ..operands import drawn, with_extent
from ..table import RARE, recipe
from ..values import F32, FLOATS, NARROW_FLOATS, Extent, is_filled
from .elementwise import positive
from .layers import is_image


def is_filled_image(x):
    return is_image(x) and is_filled(x.shape)


def epsilon_over(g, normalised):
    """Over one element, a small epsilon magnifies rounding errors that no noise in the operand reveals."""
    return 0.1 if 1 in Extent.product(normalised) else g.maybe(0.1)


def _same(x):
    return [(x.dtype, x.shape, False)]


@recipe("BatchNormalization", NARROW_FLOATS, where=lambda x: x.rank > 1 and is_filled(x.shape[1:]))
def batch_norm(g, op, x):
    scale, bias, mean = (g.weights(x.dtype, x.shape[1:2]) for _ in range(3))
    variance = g.weights(x.dtype, x.shape[1:2], 0.2, 2.0)
    return g.node(op, x, scale, bias, mean, variance, epsilon=g.maybe(0.1), spatial=g.maybe(1))


@recipe("GroupNormalization InstanceNormalization", NARROW_FLOATS, where=is_filled_image, cancels=True)
def channel_norm(g, op, x):
    channels = x.shape[1][0]
    groups = g.choice([n for n in range(1, channels + 1) if channels % n == 0])
    options = {"num_groups": groups} if op == "GroupNormalization" else {}
    scale, bias = (g.weights(x.dtype, [channels]) for _ in range(2))
    return g.node(op, x, scale, bias, epsilon=epsilon_over(g, x.shape[2:]), like=_same(x), **options)


@recipe("LayerNormalization RMSNormalization", NARROW_FLOATS, where=lambda x: x.rank > 0 and min(x.shape[-1]) > 0)
def layer_norm(g, op, x):
    axis = g.choice([axis for axis in range(x.rank) if is_filled(x.shape[axis:])])
    shape = g.narrowed(x.shape[axis:]) if g.chance(0.2) else x.shape[axis:]
    bias = g.weights(x.dtype, shape) if op == "LayerNormalization" and g.chance(0.7) else None
    scale = g.weights(x.dtype, shape)
    return g.node(
        op, x, scale, bias, axis=g.signed(axis, x.rank), epsilon=epsilon_over(g, x.shape[axis:]), like=_same(x)
    )


@recipe("LRN", NARROW_FLOATS, where=lambda x: x.rank == 4 and is_filled(x.shape), weight=RARE)
def local_response_norm(g, op, x):
    """ONNX Runtime takes only odd sizes."""
    return g.node(op, x, size=g.choice([1, 3, 5]), alpha=g.maybe(0.5, 0.1), beta=g.maybe(0.5), bias=g.maybe(2.0))


@recipe("LpNormalization", FLOATS, where=lambda x: x.rank > 0 and is_filled(x.shape), weight=RARE)
def lp_norm(g, op, x):
    """It jumps at a vector of zeros, which a rounded one may be or not."""
    x = x if x.is_exact else positive(g, x)
    return g.node(op, x, axis=g.maybe(g.signed(g.randrange(x.rank), x.rank)), p=g.maybe(1, 2))


@recipe("MeanVarianceNormalization", [F32], where=lambda x: x.rank > 0 and is_filled(x.shape), weight=RARE)
def mean_variance_norm(g, op, x):
    """It has no epsilon to speak of, so the values are ones that alternate in sign along a normalised axis."""
    axes = None if x.rank == 4 and g.chance() else sorted(g.sample(range(x.rank), g.randint(1, x.rank)))
    axis = g.choice(axes or [0, 2, 3])

    def spread(random, shape):
        return random.uniform(0.5, 2, shape) * (-1) ** np.indices(shape)[axis]

    x = drawn(g, F32, with_extent(x.shape, axis, x.shape[axis].map(lambda n: max(n, 2))), spread, is_exact=False)
    return g.node(op, x, axes=axes, like=_same(x))
