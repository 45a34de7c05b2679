"""Reductions, softmax, scans, norms and sorts."""

from collections.abc import Iterator
from typing import Any

import torch
from torch.nn import functional as F

from .case import (
    BF16,
    F16,
    F32,
    F64,
    I32,
    I64,
    Case,
    Operand,
    Shape,
    case,
    constant,
    distinct,
    initializer,
    normal,
    uniform,
    unlabelled,
    weight,
)

HIDDEN, SCORES, IMAGE, CLASSES = (1, 128, 768), (1, 12, 128, 128), (1, 64, 56, 56), (1, 21, 128, 128)
REDUCTIONS = {
    "Sum": lambda x, axes: torch.sum(x, axes, True, dtype=x.dtype),
    "Mean": lambda x, axes: torch.mean(x, axes, True),
    "Max": lambda x, axes: torch.amax(x, axes, True),
    "Min": lambda x, axes: torch.amin(x, axes, True),
    "Prod": lambda x, axes: torch.prod(x, axes[0], True),
    "L1": lambda x, axes: torch.linalg.vector_norm(x, 1, axes, True),
    "L2": lambda x, axes: torch.linalg.vector_norm(x, 2, axes, True),
    "SumSquare": lambda x, axes: torch.sum(x * x, axes, True),
    "LogSumExp": lambda x, axes: torch.logsumexp(x, axes, True),
}


def reduce(kind: str, shape: Shape, axes: list[int], dtype: Any = F32) -> Case:
    function: Any = REDUCTIONS[kind]
    return case(f"Reduce{kind}", [normal(shape, dtype), constant(axes)], lambda x, _: function(x, axes))


def arg_extreme(op: str, shape: Shape, axis: int) -> Case:
    alone, with_values = (torch.argmax, torch.max) if op == "ArgMax" else (torch.argmin, torch.min)
    spellings = lambda x: alone(x, axis, True), lambda x: with_values(x, axis, True)[1]
    return case(op, [distinct(shape)], *spellings, axis=axis)


def softmax(shape: Shape, axis: int, dtype: Any = F32, op: str = "Softmax") -> Case:
    function = torch.softmax if op == "Softmax" else torch.log_softmax
    return case(op, [normal(shape, dtype)], lambda x: function(x, axis), axis=axis)


def cumulative_sum(shape: Shape, axis: int, dtype: Any = F32) -> Case:
    operands = [uniform(shape, 0, 2, dtype), constant(axis)]
    return case("CumSum", operands, lambda x, _: torch.cumsum(x, axis, dtype=dtype))


def top_k(shape: Shape, k: int, axis: int = -1, dtype: Any = F32) -> Case:
    spellings = [lambda x, _: torch.topk(x, k, axis)]
    if k == 1:
        spellings.append(lambda x, _: torch.max(x, axis, True))
    if k == shape[axis]:
        spellings.append(lambda x, _: torch.sort(x, axis, True))
    return case("TopK", [distinct(shape, dtype), constant([k])], *spellings, axis=axis)


def affine(count: int, dtype: Any = F32) -> list[Operand]:
    return [unlabelled(weight((count,), dtype))] * 2


def layer_norm(shape: Shape, dtype: Any = F32) -> Case:
    operands = [normal(shape, dtype), *affine(shape[-1], dtype)]
    return case("LayerNormalization", operands, lambda x, w, b: torch.layer_norm(x, shape[-1:], w, b))


def rms_norm(shape: Shape) -> Case:
    operands = [normal(shape), affine(shape[-1])[0]]
    return case("RMSNormalization", operands, lambda x, w: torch.rms_norm(x, shape[-1:], w, 1e-5), opset=23)


def group_norm(shape: Shape, groups: int) -> Case:
    operands = [normal(shape), *affine(shape[1])]
    return case(
        "GroupNormalization", operands, lambda x, w, b: F.group_norm(x, groups, w, b), opset=21, num_groups=groups
    )


def instance_norm(shape: Shape) -> Case:
    spellings = lambda x, w, b: F.instance_norm(x, weight=w, bias=b), lambda x, w, b: F.group_norm(x, shape[1], w, b)
    return case("InstanceNormalization", [normal(shape), *affine(shape[1])], *spellings)


def batch_norm(shape: Shape) -> Case:
    statistics = [unlabelled(initializer(uniform(shape[1:2], 0.5, 2)))] * 2
    operands = [normal(shape), *affine(shape[1]), *statistics]
    return case("BatchNormalization", operands, lambda x, w, b, mean, variance: F.batch_norm(x, mean, variance, w, b))


def reductions() -> Iterator[Case]:
    for kind in ("Sum", "Max"):
        yield reduce(kind, (512, 768), [0])
        yield reduce(kind, (8, 128, 384), [1])
        yield reduce(kind, HIDDEN, [2])
        yield reduce(kind, (16384, 4), [1])
        yield reduce(kind, (1, 3, 224, 224), [1])
        yield reduce(kind, IMAGE, [0, 1, 2, 3])
    yield reduce("Mean", HIDDEN, [2])
    yield reduce("Mean", IMAGE, [1])
    yield reduce("Mean", (1, 1280, 7, 7), [2, 3])
    yield reduce("Mean", (8, 64, 28, 28), [0, 2, 3])
    yield reduce("Mean", (1024, 8, 16), [1])
    yield reduce("Max", (1, 8400, 80), [2])
    yield reduce("Min", (8400, 2), [1])
    yield reduce("Prod", (16384, 3), [1])
    for kind in ("L1", "L2", "SumSquare", "LogSumExp"):
        yield reduce(kind, HIDDEN, [2])
    yield reduce("L2", (1, 256, 38, 38), [1])
    for dtype in (F16, F64, I32, I64):
        yield reduce("Sum", HIDDEN, [2], dtype)
    for shape, axis in (((1, 50257), 1), ((8400, 80), 1), (CLASSES, 1), ((16384, 4), 1)):
        yield arg_extreme("ArgMax", shape, axis)
    yield arg_extreme("ArgMin", (256, 1024), 1)


def softmaxes() -> Iterator[Case]:
    shape: Shape
    for shape in (SCORES, (1, 12, 197, 197), (1, 50257), (1, 1000), (64, 3, 49, 49), (16384, 2), (8192, 8)):
        yield softmax(shape, -1)
    for shape, axis in ((CLASSES, 1), ((1, 16, 4, 8400), 1), ((512, 256), 0), ((512, 17, 4), 1)):
        yield softmax(shape, axis)
    for dtype in (F16, BF16, F64):
        yield softmax(SCORES, -1, dtype)
    yield softmax((200, 1024), -1, op="LogSoftmax")
    yield softmax(CLASSES, 1, op="LogSoftmax")


def scans_and_sorts() -> Iterator[Case]:
    for shape, axis in (((1, 50257), 1), ((128, 768), 1), ((512, 256), 0), ((1, 8000, 9), 1), ((16384, 4), 1)):
        yield cumulative_sum(shape, axis)
    yield cumulative_sum((32, 512), 1, I64)
    for shape, k in (((1, 50257), 1), ((1, 50257), 50), ((64, 1000), 5), ((2048, 8), 2), ((1, 24000), 300)):
        yield top_k(shape, k)
    yield top_k((1, 8192), 8192)
    yield top_k((64, 256), 256)
    yield top_k((1, 80, 1024), 3, axis=1)
    yield top_k((1, 8192), 8192, dtype=I64)


def norms() -> Iterator[Case]:
    yield from map(layer_norm, (HIDDEN, (1, 1500, 384), (1, 56, 56, 96), (8192, 16), (1, 1, 4096)))
    for dtype in (F16, BF16, F64):
        yield layer_norm(HIDDEN, dtype)
    yield rms_norm((1, 128, 2048))
    yield group_norm((1, 320, 32, 32), 32)
    yield from map(instance_norm, (IMAGE, (1, 256, 1000)))
    yield from map(batch_norm, (IMAGE, (1, 1024, 7, 7), (256, 512)))
    yield case("LpNormalization", [normal((256, 384))], F.normalize)
    yield case("LRN", [normal((1, 96, 27, 27))], lambda x: F.local_response_norm(x, 5), size=5)


def cases() -> Iterator[Case]:
    for family in (reductions, softmaxes, scans_and_sorts, norms):
        yield from family()
