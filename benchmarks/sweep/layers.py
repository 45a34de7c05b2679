"""Convolutions, pools and resizes."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.nn import functional as F

from .case import (
    BF16,
    F16,
    F32,
    F64,
    U8,
    Case,
    Prepacked,
    Shape,
    Spelling,
    Tensor,
    case,
    constant,
    normal,
    uniform,
    unlabelled,
    weight,
)
from .products import ONEDNN, in_float32, onednn_supports

IMAGE = (1, 64, 56, 56)
CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


def convolution(
    shape: Shape, filters: int, kernel: Shape, stride: int = 1, groups: int = 1, dilation: int = 1, dtype: Any = F32
) -> Case:
    """Odd kernels are padded to keep the size; even ones cut patches."""
    rank = len(kernel)
    strides, dilations, pads = [stride] * rank, [dilation] * rank, [k % 2 * dilation * (k // 2) for k in kernel]
    function = getattr(F, f"conv{rank}d")

    def plain(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
        return function(x, w, b, strides, pads, dilations, groups)

    spellings: list[Spelling] = [plain, *in_float32(plain, dtype)]
    if rank > 1 and onednn_supports(dtype):

        def pack(x: Tensor, w: Tensor, b: Tensor) -> list[Tensor]:
            return [x, ONEDNN._reorder_convolution_weight(w, pads, strides, dilations, groups, shape), b]

        def run(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
            x = x.contiguous(memory_format=CHANNELS_LAST[rank + 2])
            return ONEDNN._convolution_pointwise.default(x, w, b, pads, strides, dilations, groups, "none", [], "")

        spellings.append(Prepacked(pack, run))
    each = shape[1] // groups
    filter_bank = weight((filters, each, *kernel), dtype, each * math.prod(kernel))
    operands = [normal(shape, dtype), filter_bank, unlabelled(weight((filters,), dtype))]
    attributes = changed(strides=(strides, 1), dilations=(dilations, 1), pads=(pads * 2, 0), group=(groups, 1))
    return case("Conv", operands, *spellings, opset=22 if dtype == BF16 else 18, **attributes)


def changed(**attributes: tuple[Any, int]) -> dict[str, Any]:
    """Of pairs of a value and its default, the values that differ from it."""
    return {key: value for key, (value, default) in attributes.items() if (torch.tensor(value) != default).any()}


def in_both_layouts(function: Callable[..., Tensor], rank: int) -> list[Spelling]:
    if rank not in CHANNELS_LAST:
        return [function]
    return [function, lambda x, *rest: function(x.contiguous(memory_format=CHANNELS_LAST[rank]), *rest)]


def transposed(shape: Shape, filters: int, kernel: int, stride: int, groups: int = 1, dtype: Any = F32) -> Case:
    rank, padding = len(shape) - 2, (kernel - stride) // 2
    function = getattr(F, f"conv_transpose{rank}d")
    spellings = in_both_layouts(lambda x, w, b: function(x, w, b, stride, padding, 0, groups), len(shape))
    if rank == 2 and onednn_supports(dtype):
        settings = [padding] * 2, [0, 0], [stride] * 2, [1, 1], groups

        def pack(x: Tensor, w: Tensor, b: Tensor) -> list[Tensor]:
            return [x, ONEDNN._reorder_convolution_transpose_weight(w, *settings, shape), b]

        def run(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
            x = x.contiguous(memory_format=torch.channels_last)
            return ONEDNN._convolution_transpose_pointwise.default(x, w, b, *settings, "none", [], "")

        spellings.append(Prepacked(pack, run))
    filter_bank = weight((shape[1], filters // groups, *[kernel] * rank), dtype, shape[1] // groups)
    operands = [normal(shape, dtype), filter_bank, unlabelled(weight((filters,), dtype))]
    attributes = changed(strides=([stride] * rank, 1), pads=([padding] * 2 * rank, 0), group=(groups, 1))
    return case("ConvTranspose", operands, *spellings, **attributes)


def pool(op: str, shape: Shape, kernel: int, stride: int, padding: int = 0, dtype: Any = F32) -> Case:
    rank = len(shape) - 2
    function = getattr(F, f"{'max' if op == 'MaxPool' else 'avg'}_pool{rank}d")
    spellings = in_both_layouts(lambda x: function(x, kernel, stride, padding), len(shape))
    if dtype == U8:  # With channels last, PyTorch holds the positions in the data's dtype, and refuses.
        del spellings[1:]
    attributes = changed(strides=([stride] * rank, 1), pads=([padding] * 2 * rank, 0))
    if op == "AveragePool" and padding:
        attributes["count_include_pad"] = 1
    return case(op, [normal(shape, dtype)], *spellings, kernel_shape=[kernel] * rank, **attributes)


def resize(shape: Shape, size: Shape, mode: str, corners: bool = False, dtype: Any = F32) -> Case:
    kind = {"linear": ("linear", "bilinear", "trilinear")[len(size) - 1], "cubic": "bicubic"}.get(mode, mode)
    attributes: dict[str, Any] = {"mode": mode}
    if mode == "nearest":
        attributes |= {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    elif corners:
        attributes["coordinate_transformation_mode"] = "align_corners"
    spellings = in_both_layouts(lambda x, _: F.interpolate(x, size, None, kind, corners or None), len(shape))
    return case("Resize", [normal(shape, dtype), None, None, constant([*shape[:2], *size])], *spellings, **attributes)


def convolutions() -> Iterator[Case]:
    yield convolution((1, 3, 224, 224), 64, (7, 7), 2)
    yield convolution((1, 3, 224, 224), 32, (3, 3), 2)
    yield convolution((1, 3, 224, 224), 96, (4, 4), 4)
    yield convolution((1, 3, 224, 224), 384, (16, 16), 16)
    for channels, side in ((64, 56), (256, 14), (512, 7)):
        yield convolution((1, channels, side, side), channels, (3, 3))
    yield convolution((1, 128, 56, 56), 128, (3, 3), 2)
    yield convolution((1, 32, 128, 128), 3, (3, 3))
    yield convolution((8, 16, 28, 28), 32, (5, 5))
    yield convolution((1, 128, 17, 17), 128, (1, 7))
    yield convolution((1, 128, 32, 32), 64, (3, 3), dilation=6)
    for shape, filters in ((IMAGE, 256), ((1, 16, 112, 112), 96), ((1, 2048, 7, 7), 512), ((1, 672, 1, 1), 28)):
        yield convolution(shape, filters, (1, 1))
    yield convolution((1, 256, 56, 56), 512, (1, 1), 2)
    for channels, side, kernel, stride in (
        (32, 112, 3, 1),
        (96, 112, 3, 2),
        (960, 7, 3, 1),
        (240, 28, 5, 1),
        (96, 56, 7, 1),
    ):
        yield convolution((1, channels, side, side), channels, (kernel, kernel), stride, channels)
    yield convolution((1, 128, 56, 56), 128, (3, 3), groups=32)
    yield convolution((1, 512, 14, 14), 512, (3, 3), groups=32)
    yield convolution((1, 240, 28, 28), 240, (1, 1), groups=3)
    yield convolution((1, 80, 1500), 384, (3,))
    yield convolution((1, 1, 16000), 512, (10,), 5)
    yield convolution((1, 64, 2000), 64, (7,), dilation=3)
    yield convolution((1, 256, 400), 256, (31,), groups=256)
    yield convolution((1, 129, 4), 128, (3,))
    yield convolution((1, 16, 16, 28, 28), 16, (3, 3, 3))
    yield convolution((1, 48, 8, 28, 28), 48, (3, 3, 3), groups=48)
    for dtype in (F16, BF16):
        yield convolution((1, 64, 28, 28), 64, (3, 3), dtype=dtype)
        yield convolution((1, 256, 14, 14), 256, (1, 1), dtype=dtype)
        yield convolution((1, 144, 28, 28), 144, (3, 3), groups=144, dtype=dtype)
    yield convolution((1, 32, 28, 28), 32, (3, 3), dtype=F64)
    yield transposed((1, 128, 28, 28), 64, 2, 2)
    yield transposed((1, 128, 16, 16), 64, 4, 2)
    yield transposed((1, 64, 32, 32), 64, 4, 2, groups=64)
    yield transposed((1, 128, 200), 64, 16, 8)
    yield transposed((1, 32, 8, 16, 16), 16, 2, 2)
    yield transposed((1, 64, 16, 16), 32, 4, 2, dtype=F16)


def pools_and_resizes() -> Iterator[Case]:
    yield pool("MaxPool", (1, 64, 112, 112), 3, 2, 1)
    yield pool("MaxPool", (1, 256, 20, 20), 5, 1, 2)
    yield pool("MaxPool", (1, 3, 224, 224), 3, 1, 1)
    for dtype in (F32, F16, U8):
        yield pool("MaxPool", IMAGE, 2, 2, dtype=dtype)
    yield pool("MaxPool", (1, 32, 16, 28, 28), 2, 2)
    yield pool("AveragePool", (1, 128, 56, 56), 2, 2)
    yield pool("AveragePool", (1, 192, 35, 35), 3, 1, 1)
    for op in ("MaxPool", "AveragePool"):
        yield pool(op, (1, 128, 2000), 3, 2, 1)
    for shape in ((1, 2048, 7, 7), (1, 96, 56, 56)):
        yield case("GlobalAveragePool", [normal(shape)], lambda x: x.mean((2, 3), True))
    yield case("GlobalMaxPool", [normal(IMAGE)], lambda x: x.amax((2, 3), True))
    for mode in ("nearest", "linear"):
        yield resize((1, 128, 40, 40), (80, 80), mode)
        yield resize((1, 3, 480, 640), (240, 160), mode)
        yield resize((1, 64, 400), (1600,), mode)
        yield resize((1, 16, 8, 16, 16), (16, 32, 32), mode)
    yield resize((1, 21, 33, 33), (129, 129), "linear", corners=True)
    yield resize((1, 384, 16, 16), (24, 24), "cubic")
    yield resize((1, 64, 40, 40), (80, 80), "nearest", dtype=F16)
    operands = [normal((1, 32, 64, 64)), uniform((1, 64, 64, 2), -1, 1)]
    yield case("GridSample", operands, lambda x, grid: F.grid_sample(x, grid, align_corners=False))


def cases() -> Iterator[Case]:
    for family in (convolutions, pools_and_resizes):
        yield from family()
