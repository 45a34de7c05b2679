"""Element-wise ops, casts and random values."""

from collections.abc import Iterator
from typing import Any

import torch
from torch.nn import functional as F

from .case import (
    BF16,
    BOOL,
    F16,
    F32,
    F64,
    I8,
    I32,
    I64,
    ONNX_TYPES,
    U8,
    Case,
    Shape,
    case,
    constant,
    normal,
    uniform,
    weight,
)

HIDDEN, INNER, SCORES, IMAGE = (1, 128, 768), (1, 128, 3072), (1, 12, 128, 128), (1, 64, 56, 56)
BINARY = {
    **{"Add": torch.add, "Sub": torch.sub, "Mul": torch.mul, "Max": torch.maximum, "Min": torch.minimum},
    **{"Equal": torch.eq, "Less": torch.lt, "Greater": torch.gt, "And": torch.logical_and},
    **{"BitwiseAnd": torch.bitwise_and, "BitwiseXor": torch.bitwise_xor},
}
UNARY = {
    **{"Relu": torch.relu, "Sigmoid": torch.sigmoid, "Tanh": torch.tanh, "Erf": torch.erf, "Exp": torch.exp},
    **{"Sin": torch.sin, "Cos": torch.cos, "Atan": torch.atan, "Neg": torch.neg, "Abs": torch.abs},
    **{"Floor": torch.floor, "Round": torch.round, "Sign": torch.sign, "IsNaN": torch.isnan},
    **{"HardSwish": F.hardswish, "LeakyRelu": F.leaky_relu, "Elu": F.elu, "Softplus": F.softplus, "Mish": F.mish},
}
ON_POSITIVES = {"Log": torch.log, "Sqrt": torch.sqrt, "Reciprocal": torch.reciprocal}


def binary(op: str, left: Shape, right: Shape, dtype: Any = F32) -> Case:
    return case(op, [normal(left, dtype), normal(right, dtype)], BINARY[op])


def divide(left: Shape, right: Shape, dtype: Any = F32) -> Case:
    spelling = torch.div if dtype.is_floating_point else lambda a, b: torch.div(a, b, rounding_mode="trunc")
    return case("Div", [normal(left, dtype), uniform(right, 1, 10, dtype)], spelling)


def power(exponent: float, dtype: Any = F32) -> Case:
    base = normal(HIDDEN, dtype) if exponent in (2, 3) else uniform(HIDDEN, 0.1, 4, dtype)
    return case("Pow", [base, constant(exponent, dtype)], lambda x, _: torch.pow(x, exponent))


def unary(op: str, shape: Shape, dtype: Any = F32) -> Case:
    if op in ON_POSITIVES:
        return case(op, [uniform(shape, 0.1, 4, dtype)], ON_POSITIVES[op])
    return case(op, [normal(shape, dtype)], UNARY[op])


def cast(source: Any, target: Any) -> Case:
    x = uniform(IMAGE, 0, 255, source) if target == U8 else normal(IMAGE, source)
    return case("Cast", [x], lambda x: x.to(target), to=ONNX_TYPES[target])


def binaries() -> Iterator[Case]:
    yield binary("Add", HIDDEN, HIDDEN)
    yield binary("Add", (1, 256, 56, 56), (1, 256, 56, 56))
    yield binary("Add", (1, 1, 576), (1, 1, 576))
    yield binary("Add", SCORES, (1, 1, 1, 128))
    yield binary("Add", SCORES, (1, 1, 128, 128))
    yield case("Add", [normal(INNER), weight((3072,))], torch.add)
    yield binary("Mul", (1, 96, 56, 56), (1, 96, 1, 1))
    yield binary("Mul", (1, 960, 7, 7), (1, 960, 1, 1))
    yield binary("Mul", (512, 1), (1, 512))
    yield binary("Mul", (8400, 4), (8400, 1))
    yield case("Mul", [normal(SCORES), constant(0.125, F32)], torch.mul)
    yield binary("Sub", HIDDEN, (1, 128, 1))
    yield binary("Sub", (1, 224, 224, 3), (3,))
    yield binary("Max", IMAGE, IMAGE)
    yield binary("Min", (300, 1, 2), (1, 300, 2))
    yield binary("Less", SCORES, ())
    yield binary("Greater", HIDDEN, HIDDEN)
    yield binary("Equal", (512, 1), (1, 512), I64)
    yield binary("And", (1, 1, 512, 512), (1, 1, 1, 512), BOOL)
    yield binary("BitwiseAnd", HIDDEN, HIDDEN, I32)
    yield binary("BitwiseXor", IMAGE, IMAGE, U8)
    for dtype in (F16, BF16, F64, I32, I64):
        yield binary("Add", HIDDEN, HIDDEN, dtype)
    for dtype in (F16, I64):
        yield binary("Mul", HIDDEN, (768,), dtype)
    yield divide(HIDDEN, (1, 128, 1))
    for dtype in (F32, F64, I32, I64):
        yield divide(HIDDEN, HIDDEN, dtype)
    yield case("Div", [normal(HIDDEN, I64), constant(7)], lambda a, b: torch.div(a, b, rounding_mode="trunc"))
    yield case("Mod", [normal(HIDDEN, I64), constant(7)], torch.remainder)
    yield from map(power, (2, 3, 0.5, -0.5, 1.5))
    yield power(2, F16)
    yield case("Pow", [uniform(HIDDEN, 0.1, 4), normal(HIDDEN)], torch.pow)
    yield case("PRelu", [normal(IMAGE), weight((64, 1, 1))], lambda x, slope: F.prelu(x, slope.view(-1)))
    yield case("Where", [normal(HIDDEN, BOOL), normal(HIDDEN), normal(HIDDEN)], torch.where)
    yield case("Where", [normal((1, 1, 128, 128), BOOL), normal(SCORES), constant(-1e4, F32)], torch.where)
    yield case("Sum", [normal(IMAGE)] * 3, lambda a, b, c: torch.add(a, b).add_(c))


def unaries() -> Iterator[Case]:
    for op in (*UNARY, *ON_POSITIVES):
        yield unary(op, IMAGE)
    for op in ("Exp", "Log", "Tanh", "Sin", "Sqrt", "Sigmoid", "Erf"):
        yield unary(op, HIDDEN, F64)
    for op, dtype in (("Relu", F16), ("Sigmoid", F16), ("Tanh", F16), ("Sigmoid", BF16), ("Abs", I32)):
        yield unary(op, IMAGE, dtype)
    yield case("Not", [normal(SCORES, BOOL)], torch.logical_not)
    yield case("Clip", [normal(IMAGE), constant(0, F32), constant(6, F32)], lambda x, *_: torch.clamp(x, 0, 6))
    yield case("HardSigmoid", [normal(IMAGE)], F.hardsigmoid, alpha=1 / 6)
    for dtype in (F32, F16):
        yield case("Gelu", [normal(INNER, dtype)], F.gelu, opset=20)
    yield case("Gelu", [normal(INNER)], lambda x: F.gelu(x, approximate="tanh"), opset=20, approximate="tanh")


def casts() -> Iterator[Case]:
    for other in (F16, BF16, F64, U8, I32, I64, BOOL):
        yield cast(F32, other)
        yield cast(other, F32)
    for source, target in ((I64, I32), (I32, I64), (I64, BOOL), (I8, F16)):
        yield cast(source, target)


def random_values() -> Iterator[Case]:
    yield case("RandomNormalLike", [normal((1, 4, 128, 128))], torch.randn_like)
    yield case("RandomNormalLike", [normal((1, 192, 400), F16)], torch.randn_like)
    yield case("RandomUniformLike", [normal(HIDDEN)], torch.rand_like)
    yield case("Bernoulli", [uniform(HIDDEN, 0, 1)], torch.bernoulli, lambda p: torch.rand_like(p).lt_(p))


def cases() -> Iterator[Case]:
    for family in (binaries, unaries, casts, random_values):
        yield from family()
