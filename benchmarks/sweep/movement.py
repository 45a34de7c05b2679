"""Ops that move values: gathers, scatters, arranging and pads."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch.nn import functional as F

from .case import (
    BOOL,
    F16,
    F32,
    I64,
    U8,
    Case,
    Operand,
    Shape,
    Spelling,
    Tensor,
    case,
    constant,
    indices,
    initializer,
    label_of,
    normal,
    weight,
)

IMAGE = (1, 64, 56, 56)
TORCH_REDUCTIONS = {"add": "sum", "mul": "prod", "max": "amax", "min": "amin"}


def coordinates(count: int, extents: Shape, are_distinct: bool = False) -> Operand:
    def draw() -> Tensor:
        total = math.prod(extents)
        flat = torch.randperm(total)[:count] if are_distinct else torch.randint(total, (count,))
        return torch.stack(torch.unravel_index(flat, extents), -1)

    return Operand(label_of((count, len(extents))), I64, draw)


def gather(shape: Shape, count: int, axis: int, dtype: Any = F32) -> Case:
    leading = (slice(None),) * axis
    along = [count if each == axis else 1 for each in range(len(shape))]
    result = [*shape[:axis], count, *shape[axis + 1 :]]
    return case(
        "Gather",
        [normal(shape, dtype), indices((count,), shape[axis])],
        lambda x, i: torch.index_select(x, axis, i),
        lambda x, i: x[*leading, i],
        lambda x, i: torch.gather(x, axis, i.view(along).expand(result)),
        axis=axis,
    )


def gather_elements(shape: Shape, picked: Shape, axis: int) -> Case:
    operands = [normal(shape), indices(picked, shape[axis])]
    return case("GatherElements", operands, lambda x, i: torch.gather(x, axis, i), axis=axis)


def scatter_elements(shape: Shape, updates: Shape, axis: int, reduction: str) -> Case:
    def distinct_indices() -> Tensor:
        return torch.rand(shape).argsort(axis).narrow(axis, 0, updates[axis]).contiguous()

    def spelling(x: Tensor, i: Tensor, values: Tensor) -> Tensor:
        if reduction == "none":
            return torch.scatter(x, axis, i, values)
        return torch.scatter_reduce(x, axis, i, values, TORCH_REDUCTIONS[reduction])

    where = Operand("", I64, distinct_indices) if reduction == "none" else indices(updates, shape[axis])
    return case("ScatterElements", [normal(shape), where, normal(updates)], spelling, axis=axis, reduction=reduction)


def scatter_nd(shape: Shape, count: int, depth: int, reduction: str) -> Case:
    updates = (count, *shape[depth:])
    spellings: list[Spelling] = []
    if reduction in ("none", "add"):
        spellings.append(lambda x, i, values: torch.index_put(x, i.unbind(1), values, reduction == "add"))
    if depth == 1 and reduction == "none":
        spellings.append(lambda x, i, values: torch.index_copy(x, 0, i.view(-1), values))
    elif depth == 1:
        kind = TORCH_REDUCTIONS[reduction]
        spellings.append(lambda x, i, values: torch.scatter_reduce(x, 0, i.expand(updates), values, kind))
    if depth == 1 and reduction == "add":
        spellings.append(lambda x, i, values: torch.index_add(x, 0, i.view(-1), values))
    operands = [normal(shape), coordinates(count, shape[:depth], reduction == "none"), normal(updates)]
    return case("ScatterND", operands, *spellings, reduction=reduction)


def transpose(shape: Shape, order: Shape, dtype: Any = F32) -> Case:
    return case("Transpose", [normal(shape, dtype)], lambda x: x.permute(order), perm=order)


def concat(shapes: list[Shape], axis: int) -> Case:
    return case("Concat", [*map(normal, shapes)], lambda *parts: torch.cat(parts, axis), axis=axis)


def split(shape: Shape, sizes: list[int], axis: int) -> Case:
    spellings = lambda x, _: torch.split(x, sizes, axis), lambda x, _: torch.split_with_sizes_copy(x, sizes, axis)
    return case("Split", [normal(shape), constant(sizes)], *spellings, axis=axis)


def slice_of(shape: Shape, axis: int, start: int, end: int, step: int = 1) -> Case:
    key = (*[slice(None)] * axis, slice(start, end, step))
    bounds = [constant([value]) for value in (start, end, axis, step)]
    return case("Slice", [normal(shape), *bounds], lambda x, *_: x[key] if step > 0 else x.flip(axis))


def tile(shape: Shape, repeats: Shape) -> Case:
    ones = [extent for each in shape for extent in (1, each)]
    pairs = [extent for pair in zip(repeats, shape, strict=True) for extent in pair]
    result = [a * b for a, b in zip(repeats, shape, strict=True)]
    spellings = lambda x, _: x.repeat(repeats), lambda x, _: x.view(ones).expand(pairs).reshape(result)
    return case("Tile", [normal(shape), constant(repeats)], *spellings)


def expand(shape: Shape, target: Shape) -> Case:
    return case("Expand", [normal(shape), constant(target)], lambda x, _: x.expand(target))


def pad(shape: Shape, widths: Shape, mode: str) -> Case:
    """Pads both ends of the last axes."""
    each_end = [0] * (len(shape) - len(widths)) + list(widths)
    from_last = [width for width in reversed(widths) for _ in range(2)]
    kind = {"edge": "replicate", "wrap": "circular"}.get(mode, mode)
    return case(
        "Pad", [normal(shape), constant(each_end * 2)], lambda x, _: F.pad(x, from_last, kind), opset=19, mode=mode
    )


def gathers() -> Iterator[Case]:
    table = weight((8192, 384))
    yield case("Gather", [table, indices((1, 128), 8192)], lambda table, ids: F.embedding(ids, table))
    yield case("Gather", [normal((3, 12, 197, 64)), constant(1)], lambda x, _: x[1])
    yield case("Gather", [normal((8400, 6)), constant(4)], lambda x, _: x[:, 4], axis=1)
    yield case("Gather", [normal((169, 12)), initializer(indices((2401,), 169))], lambda x, i: x.index_select(0, i))
    yield gather((8400, 4), 4096, 0)
    yield gather((50257,), 32768, 0, I64)
    yield gather((8, 512, 64), 256, 1)
    yield gather((128, 768), 384, 1)
    yield gather((1, 64, 56, 56), 112, 3)
    yield gather((1, 224, 224, 3), 3, 3)
    yield gather((128, 768), 384, 1, F16)
    yield gather_elements((12, 128, 512), (12, 128, 128), 2)
    yield gather_elements((1, 8400, 80), (1, 300, 80), 1)
    for shape in ((64, 64, 128), (512, 512)):
        yield case("GatherND", [normal(shape), coordinates(4096, shape[:2])], lambda x, i: x[i.unbind(1)])
    yield case("NonZero", [normal((256, 256), BOOL)], lambda x: torch.nonzero(x).T)
    yield case("Compress", [normal((8400, 84)), normal((8400,), BOOL)], lambda x, keep: x[keep], axis=0)
    operands = [indices((512,), 256), constant(256), constant([0, 1], F32)]
    yield case("OneHot", operands, lambda i, *_: torch.zeros(512, 256).scatter_(1, i[:, None], 1))


def scatters() -> Iterator[Case]:
    for reduction in ("none", "add", "max"):
        yield scatter_elements((128, 1024), (128, 256), 1, reduction)
        yield scatter_nd((2708, 64), 2048, 1, reduction)
    yield scatter_elements((2708, 16), (10556, 16), 0, "add")
    yield scatter_elements((4096,), (65536,), 0, "add")
    yield scatter_elements((128, 1024), (128, 256), 1, "mul")
    yield scatter_nd((256, 256), 16384, 2, "none")
    yield scatter_nd((256, 256), 16384, 2, "add")
    yield scatter_nd((8, 512, 64), 8, 2, "none")


def arranging() -> Iterator[Case]:
    for shape, order in (
        ((1, 128, 12, 64), (0, 2, 1, 3)),
        ((1, 128, 12, 64), (0, 2, 3, 1)),
        ((1, 96, 56, 56), (0, 2, 3, 1)),
        ((1, 56, 56, 96), (0, 3, 1, 2)),
        ((1, 224, 224, 3), (0, 3, 1, 2)),
        ((1, 3, 224, 224), (0, 2, 3, 1)),
        ((1024, 1024), (1, 0)),
        ((1, 2, 58, 28, 28), (0, 2, 1, 3, 4)),
        ((1, 8, 7, 8, 7, 96), (0, 1, 3, 2, 4, 5)),
    ):
        yield transpose(shape, order)
    yield transpose((1, 480, 640, 3), (0, 3, 1, 2), U8)
    yield transpose((1, 384, 1500), (0, 2, 1), F16)
    yield concat([IMAGE] * 2, 1)
    yield concat([(1, 8, 511, 64), (1, 8, 1, 64)], 2)
    yield concat([(1, 12, 128, 32)] * 2, 3)
    yield concat([(8400, 1)] * 4, 1)
    yield split((1, 128, 2304), [768] * 3, 2)
    yield split((8400, 4), [2, 2], 1)
    yield slice_of((1, 12, 128, 64), 3, 32, 64)
    yield slice_of((1, 3, 320, 320), 3, 0, 320, 2)
    yield slice_of(IMAGE, 1, 0, 32)
    yield slice_of((128, 768), 1, -1, -769, -1)
    yield tile((8400, 1), (1, 4))
    yield tile((4096, 2), (1, 16))
    yield tile((1, 100, 256), (8, 1, 1))
    yield expand((1, 3, 1, 512, 64), (1, 3, 3, 512, 64))
    yield expand((1, 300, 1), (1, 300, 256))
    yield case("DepthToSpace", [normal(IMAGE)], lambda x: F.pixel_shuffle(x, 2), blocksize=2, mode="CRD")
    yield case(
        "SpaceToDepth",
        [normal(IMAGE)],
        lambda x: x.view(1, 64, 28, 2, 28, 2).permute(0, 3, 5, 1, 2, 4).reshape(1, 256, 28, 28),
        blocksize=2,
    )
    yield case("Trilu", [normal((512, 512))], torch.tril, upper=0)


def pads() -> Iterator[Case]:
    for mode in ("constant", "reflect", "edge", "wrap"):
        yield pad(IMAGE, (1, 1), mode)
    yield pad((1, 1, 160000), (200,), "reflect")
    yield pad((1, 256, 400), (3,), "wrap")
    yield pad((1, 56, 56, 96), (3, 3, 0), "constant")


def cases() -> Iterator[Case]:
    for family in (gathers, scatters, arranging, pads):
        yield from family()
