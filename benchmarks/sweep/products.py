"""Matrix products."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.nn import functional as F

from .case import (
    BF16,
    F16,
    F32,
    F64,
    I8,
    I32,
    I64,
    U8,
    Case,
    Prepacked,
    Shape,
    Spelling,
    Tensor,
    case,
    initializer,
    normal,
    uniform,
    unlabelled,
    weight,
)

ONEDNN = torch.ops.mkldnn


def onednn_supports(dtype: Any) -> bool:
    if not torch.backends.mkldnn.is_available():
        return False
    return bool(
        {F32: True, BF16: ONEDNN._is_mkldnn_bf16_supported(), F16: ONEDNN._is_mkldnn_fp16_supported()}.get(dtype)
    )


def in_float32(function: Callable[..., Tensor], dtype: Any) -> Iterator[Spelling]:
    """On a CPU with no 16-bit products, it is faster to widen the weights once and the input in each call."""
    if dtype in (F16, BF16):
        yield Prepacked(
            lambda x, *weights: [x, *(w.float() for w in weights)],
            lambda x, *weights: function(x.float(), *weights).to(dtype),
        )


def packed_linear(rows: int, dtype: Any, to_weight: Callable[[Tensor], Tensor]) -> Iterator[Spelling]:
    """What `torch.compile` makes of a frozen linear layer. `to_weight` gives the outputs-by-inputs matrix."""

    def plain(x: Tensor, w: Tensor, bias: Tensor = None) -> list[Any]:
        return [x, to_weight(w).contiguous(), bias]

    def for_onednn(*operands: Tensor) -> list[Any]:
        x, w, bias = plain(*operands)
        return [x, ONEDNN._reorder_linear_weight(w, rows), bias, "none", [], ""]

    def for_mkl(*operands: Tensor) -> list[Any]:
        x, w, bias = plain(*operands)
        return [x, torch.ops.mkl._mkl_reorder_linear_weight(w, rows), w, bias, rows]

    yield Prepacked(plain, F.linear)
    if onednn_supports(dtype):
        yield Prepacked(for_onednn, ONEDNN._linear_pointwise.default)
    if dtype == F32 and torch.backends.mkl.is_available():
        yield Prepacked(for_mkl, torch.ops.mkl._mkl_linear.default)


def linear(rows: int, inner: int, columns: int, dtype: Any = F32) -> Case:
    operands = [normal((rows, inner), dtype), weight((inner, columns), dtype, inner)]
    return case("MatMul", operands, torch.mm, *packed_linear(rows, dtype, torch.t), *in_float32(torch.mm, dtype))


def gemm(rows: int, inner: int, columns: int) -> Case:
    operands = [normal((rows, inner)), weight((columns, inner), F32, inner), unlabelled(weight((columns,)))]
    return case("Gemm", operands, *packed_linear(rows, F32, lambda w: w), transB=1)


def matmul(left: Shape, right: Shape, dtype: Any = F32) -> Case:
    return case("MatMul", [normal(left, dtype), normal(right, dtype)], torch.matmul)


def cases() -> Iterator[Case]:
    for sizes in ((128, 768, 768), (128, 768, 3072), (128, 3072, 768), (1500, 384, 384), (3136, 96, 384)):
        yield linear(*sizes)
    for sizes in ((1, 576, 1536), (1, 2048, 2048), (4, 768, 768), (16, 384, 1536), (1, 64, 64), (4096, 3, 3)):
        yield linear(*sizes)
    for dtype in (F16, BF16, F64):
        yield linear(64, 384, 384, dtype)
        yield linear(1, 1024, 1024, dtype)
    yield from (gemm(1, 2048, 1000), gemm(32, 512, 512), gemm(256, 768, 2))
    for batch, rows, inner, columns in (
        (12, 128, 64, 128),
        (12, 128, 128, 64),
        (192, 49, 32, 49),
        (9, 1, 64, 512),
        (9, 1, 512, 64),
        (4096, 3, 3, 3),
        (4096, 4, 4, 4),
        (4096, 4, 4, 1),
        (1024, 8, 8, 8),
        (256, 16, 16, 16),
    ):
        yield matmul((batch, rows, inner), (batch, inner, columns))
    yield from (matmul((4, 4), (4, 4)), matmul((512, 512), (512, 512)), matmul((2048, 384), (384,)))
    for dtype in (F64, I32, I64):
        yield matmul((128, 128), (128, 128), dtype)
    yield matmul((12, 128, 64), (12, 64, 128), F16)
    # Weights of 7 bits, since 8 saturate the peers' 16-bit sums on a CPU without VNNI.
    operands = [normal((128, 384), U8), initializer(uniform((384, 384), -64, 64, I8))]
    yield case("MatMulInteger", operands, lambda a, b: torch._int_mm(a.view(I8), b))
    equation = "bhqd,bhkd->bhqk"
    yield case("Einsum", [normal((1, 12, 128, 64))] * 2, lambda a, b: a @ b.mT, equation=equation)
