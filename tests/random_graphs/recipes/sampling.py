"""Operators that read an image at coordinates which another input gives."""

import numpy as np

from ..integers import integers
from ..operands import between, combined, drawn, tensor, uniform, varying
from ..table import RARE, recipe
from ..values import F32, I64, NARROW_FLOATS, Extent, is_filled
from .layers import is_thumbnail, kernel

PRIME = 211  # Larger than any extent of a thumbnail.


def _is_sampled(x):
    return x.rank in (4, 5) and is_filled(x.shape) and max(Extent.product(x.shape)) <= 200


def _clear_of_ties(random, shape):
    """Coordinates, some beyond the edges, that are never halfway between two pixels."""
    steps = random.integers(-2 * PRIME, 2 * PRIME, shape)
    return (steps + (steps % PRIME == 0)) / PRIME


@recipe("GridSample", NARROW_FLOATS, where=_is_sampled, weight=2 * RARE)
def grid_sample(g, op, x):
    if x.rank == 5 and g.opset < 20:
        x = g.node("ReduceMax", x, axes=[2], keepdims=0)
    prefix = "bi" if g.opset < 20 else ""
    mode = g.maybe(f"{prefix}linear", *["nearest"] * (x.dtype == F32), *[f"{prefix}cubic"] * (x.rank == 4))
    shape = (x.shape[0], *(varying(g, 1, 3) for _ in x.shape[2:]), x.rank - 2)
    padding = g.maybe("zeros", "border", "reflection")
    grid = drawn(g, F32, shape, _clear_of_ties) if mode == "nearest" else uniform(g, x.dtype, shape, -1.5, 1.5)
    # A single pixel whose corners are aligned has no width to reflect in.
    aligns = g.maybe(0, 1) if padding != "reflection" or min(map(min, x.shape[2:])) > 1 else None
    like = [(x.dtype, (*x.shape[:2], *shape[1:-1]), False)]
    return g.node(op, x, grid, mode=mode, padding_mode=padding, align_corners=aligns, like=like)


@recipe("AffineGrid", [F32], weight=RARE)
def affine_grid(g, op, x):
    rank, batch, aligns = g.choice([2, 2, 3]), varying(g, 1, 3), g.maybe(0, 1)
    extents = [varying(g, 2, 5) for _ in range(rank)]
    theta, size = uniform(g, x.dtype, (batch, rank, rank + 1), -1, 1), integers(g, [batch, 2, *extents])
    return g.node(op, theta, size, align_corners=aligns, like=[(x.dtype, (batch, *extents, rank), False)])


@recipe("DeformConv", [F32], weight=RARE / 3)
def deform_conv(g, op, x):
    """It is tiny, since only `onnx.reference` has it, which samples one element at a time."""
    batch, groups, offset_groups = varying(g, 1, 2), g.choice([1, 2]), g.choice([1, 2])
    sizes, strides, dilations = ([g.randint(1, 2) for _ in range(2)] for _ in range(3))
    pads, places, features = [g.randint(0, 1) for _ in range(4)], [varying(g, 1, 2), g.randint(1, 2)], 2
    spans = [
        d * (k - 1) + 1 - before - after for k, d, before, after in zip(sizes, dilations, pads, pads[2:], strict=False)
    ]
    extents = [
        combined(lambda n, s, span: max(2, (n - 1) * s + span), *each)
        for each in zip(places, strides, spans, strict=True)
    ]
    places = [
        combined(lambda n, s, span: (n - span) // s + 1, *each) for each in zip(extents, strides, spans, strict=True)
    ]
    taps = offset_groups * sizes[0] * sizes[1]
    inputs = [tensor(g, F32, (batch, 2, *extents)), kernel(g, F32, (features, 2 // groups, *sizes), 4)]
    inputs += [uniform(g, F32, (batch, 2 * taps, *places), -1.5, 1.5), g.maybe(g.weights(F32, [features]))]
    inputs.append(uniform(g, F32, (batch, taps, *places), 0, 1) if g.chance() else None)
    options = {"strides": strides, "dilations": dilations, "pads": pads, "kernel_shape": g.maybe(sizes)}
    like = [(F32, (batch, features, *places), False)]
    return g.node(op, *inputs, group=groups, offset_group=offset_groups, like=like, **options)


def _corners(random, count, x):
    """Of boxes (x1, y1, x2, y2), in whole pixels, a few of which reach beyond the image."""
    limits = np.array([min(x.shape[3]), min(x.shape[2])])
    starts = random.integers(-1, limits, (count, 2))
    return np.concatenate([starts, starts + random.integers(1, limits + 2, (count, 2))], -1)


@recipe("RoiAlign", [F32], where=is_thumbnail, weight=2 * RARE)
def roi_align(g, op, x):
    """A sample drops to 0 a pixel beyond the edge, and a bin's size is rounded up. The offsets keep clear of both."""
    count, scale, height, width = varying(g, 1, 3), g.maybe(0.5, 2.0), g.maybe(2, 3), g.maybe(1, 2)
    offsets = np.array([1, 1, 2, 2]) * 37 / PRIME
    rois = drawn(g, F32, (count, 4), lambda random, shape: (_corners(random, shape[0], x) + offsets) / (scale or 1))
    options = {"mode": g.maybe("avg", "max"), "sampling_ratio": g.maybe(0, 1, 2), "spatial_scale": scale}
    options["coordinate_transformation_mode"] = g.maybe("half_pixel", "output_half_pixel")
    images = between(g, I64, [count], 0, min(x.shape[0]) - 1)
    like = [(F32, (count, x.shape[1], height or 1, width or 1), False)]
    return g.node(op, x, rois, images, output_height=height, output_width=width, like=like, **options)


@recipe("MaxRoiPool", [F32], where=is_thumbnail, weight=RARE)
def max_roi_pool(g, op, x):
    """Corners and the edges of bins are rounded. So no corner is halfway, and the bins are a power of two in number."""
    count, scale, bins = varying(g, 1, 3), g.maybe(0.5, 2.0), g.choices([1, 2, 4], k=2)

    def rois(random, shape):
        corners = _corners(random, shape[0], x) + random.choice([-0.25, 0, 0.25], (shape[0], 4))
        return np.column_stack([random.integers(0, min(x.shape[0]), shape[0]), corners / (scale or 1)])

    like = [(F32, (count, x.shape[1], *bins), x.is_exact)]
    return g.node(op, x, drawn(g, F32, (count, 5), rois), pooled_shape=bins, spatial_scale=scale, like=like)
