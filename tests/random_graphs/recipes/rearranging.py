"""Operators that move blocks, or place values by an index."""

import math

from onnx import helper

from ..integers import integer, integers
from ..operands import between, combined, tensor, varying, with_extent
from ..table import RARE, recipe
from ..values import ANY, F32, FLOATS, I64, NUMBERS, Extent, is_filled, same
from .indexing import is_indexable


def _times(extent, factor):
    return extent.map(lambda n: n * factor)


def _is_small_image(x):
    return x.rank == 4 and is_filled(x.shape) and max(Extent.product(x.shape)) <= 300


@recipe("DepthToSpace SpaceToDepth", FLOATS, where=_is_small_image, rounds=(), weight=RARE)
def move_blocks(g, op, x):
    size = g.choice([1, 2, 2, 3])
    factors = [1, size * size, 1, 1] if op == "DepthToSpace" else [1, 1, size, size]
    if any(n % factor for extent, factor in zip(x.shape, factors, strict=True) for n in extent):
        x = tensor(g, x.dtype, list(map(_times, x.shape, factors)))
    return g.node(op, x, blocksize=size, **({"mode": g.maybe("DCR", "CRD")} if op == "DepthToSpace" else {}))


@recipe("Col2Im", [F32], weight=RARE)
def col2im(g, op, x):
    rank, batch, channels = g.choice([1, 2, 2, 3]), varying(g, 1, 2), g.randint(1, 2)
    block, strides, dilations = ([g.randint(1, most) for _ in range(rank)] for most in (3, 2, g.randint(1, 2)))
    pads = [g.choice([0, 0, 1]) for _ in range(2 * rank)]
    image, places = [], []
    for axis in range(rank):
        span = dilations[axis] * (block[axis] - 1) + 1 - pads[axis] - pads[rank + axis]
        image.append(varying(g, max(1, span), max(1, span) + 2))
        places.append(combined(lambda n, span, stride: (n - span) // stride + 1, image[-1], span, strides[axis]))
    columns = tensor(g, F32, (batch, channels * math.prod(block), Extent.product(places)))
    options = {"strides": strides, "dilations": dilations if max(dilations) > 1 else None}
    like = [(F32, (batch, channels, *image), columns.is_exact)]
    return g.node(
        op, columns, integers(g, image), integers(g, block), pads=pads if any(pads) else None, like=like, **options
    )


@recipe("CenterCropPad", NUMBERS, where=is_indexable, weight=RARE)
def center_crop_pad(g, op, x):
    axes = g.maybe(g.sample(range(x.rank), g.randint(1, x.rank)))
    shape = x.shape
    for axis in axes or range(x.rank):
        shape = with_extent(shape, axis, varying(g, 1, min(shape[axis]) + 3))
    target = integers(g, [shape[axis] for axis in axes or range(x.rank)])
    return g.node(op, x, target, axes=axes and [g.signed(a, x.rank) for a in axes], like=[(x.dtype, shape, x.is_exact)])


@recipe("ReverseSequence", ANY, where=lambda x: x.rank > 1 and is_filled(x.shape), weight=RARE)
def reverse_sequence(g, op, x):
    time = g.randint(0, 1)
    lengths = between(g, I64, [x.shape[1 - time]], 1, min(x.shape[time]))
    axes = {"time_axis": time, "batch_axis": 1 - time} if time or g.chance() else {}
    return g.node(op, x, lengths, like=[same(x)], **axes)


@recipe("TensorScatter", NUMBERS, where=lambda x: x.rank > 1 and is_filled(x.shape), weight=RARE)
def tensor_scatter(g, op, x):
    axis, mode = g.randrange(1, x.rank), g.maybe("linear", "circular")
    room = min(x.shape[axis])
    # `onnx.reference` wraps the axes before that one too.
    if any(max(extent) > room for extent in x.shape[:axis]):
        mode = None
    count = varying(g, 1, room)
    update = tensor(g, x.dtype, with_extent(x.shape, axis, count))
    starts = between(g, I64, x.shape[:1], 0, 2 * room if mode == "circular" else room - max(count))
    signed = None if axis == x.rank - 2 and g.chance() else g.signed(axis, x.rank)
    like = [(x.dtype, x.shape, x.is_exact and update.is_exact)]
    return g.node(op, x, update, starts if g.chance(0.8) else None, axis=signed, mode=mode, like=like)


@recipe("OneHot", (F32, I64), where=lambda x: 0 < x.rank < 4 and is_filled(x.shape), indirect=True, weight=RARE)
def one_hot(g, op, x):
    """An index that is out of range gives a row that is all off."""
    depth, axis = varying(g, 1, 5), g.maybe(*range(x.rank + 1))
    indices = between(g, I64, x.shape, -6 if g.opset >= 11 else 0, 6)
    count = integers(g, [depth]) if g.chance(0.3) else integer(g, depth)
    if x.dtype == F32 and g.chance(0.3):
        indices, count = (g.node("Cast", y, to=helper.np_dtype_to_tensor_dtype(F32)) for y in (indices, count))
    at = x.rank if axis is None else axis
    like = [(x.dtype, (*x.shape[:at], depth, *x.shape[at:]), True)]
    return g.node(op, indices, count, g.fresh(x.dtype, [2]), axis=axis and g.signed(axis, x.rank + 1), like=like)


@recipe("EyeLike", NUMBERS, where=lambda x: x.rank == 2, weight=RARE)
def eye_like(g, op, x):
    dtype = g.maybe(*NUMBERS)
    to = dtype and helper.np_dtype_to_tensor_dtype(dtype)
    return g.node(op, x, dtype=to, k=g.maybe(-2, -1, 1, 3), like=[(dtype or x.dtype, x.shape, True)])
