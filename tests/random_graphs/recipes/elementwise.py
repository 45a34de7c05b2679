"""Arithmetic, functions, activations and logic."""

import numpy as np

from ..table import RARE, recipe
from ..values import BOOL, F16, F32, F64, FLOATS, I64, INTEGERS, NARROW_FLOATS, NUMBERS


def is_exact(x):
    return x.is_exact


def positive(g, x):
    return g.node("Add", g.node("Abs", x), g.constant(0.5 if x.dtype in FLOATS else 1, x.dtype))


def divisor(g, x):
    y = positive(g, g.partner(x, where=lambda y: y.is_exact or not x.is_exact))
    return g.node("Neg", y) if g.chance(0.3) else y


@recipe("Abs Neg", NUMBERS, rounds=())
@recipe("Relu", FLOATS, rounds=(), weight=2)
@recipe("Ceil Floor Round Sign", NARROW_FLOATS, where=is_exact, rounds=())
@recipe("Sin Tanh", FLOATS)
@recipe("Asinh Atan Cos", NARROW_FLOATS)
@recipe("Erf HardSwish Mish Sigmoid Softplus", NARROW_FLOATS, cancels=True)
@recipe("Softsign", NARROW_FLOATS, weight=RARE)
@recipe("Not", [BOOL])
def unary(g, op, x):
    return g.node(op, x)


@recipe("Log Reciprocal Sqrt", FLOATS)
def of_positive(g, op, x):
    return g.node(op, positive(g, x))


@recipe("Acosh", NARROW_FLOATS)
def of_more_than_one(g, op, x):
    return g.node(op, g.node("Add", positive(g, x), g.constant(1, x.dtype)))


@recipe("Acos Asin Atanh Tan", NARROW_FLOATS)
def of_less_than_one(g, op, x):
    return g.node(op, g.node("Mul", g.node("Tanh", x), g.constant(0.75, x.dtype)))


@recipe("Exp", FLOATS)
@recipe("Cosh Sinh", NARROW_FLOATS)
def exponential(g, op, x):
    return g.node(op, x if x.name in g.inputs else g.node("Tanh", x))


@recipe("Elu", NARROW_FLOATS, cancels=True)
@recipe("Celu Swish", NARROW_FLOATS, cancels=True, weight=RARE)
@recipe("LeakyRelu", NARROW_FLOATS)
def with_alpha(g, op, x):
    return g.node(op, x, alpha=g.maybe(0.2, 1.5))


@recipe("Selu", NARROW_FLOATS, cancels=True, weight=RARE)
def selu(g, op, x):
    return g.node(op, x, alpha=g.maybe(0.5), gamma=g.maybe(2.0))


@recipe("ThresholdedRelu", NARROW_FLOATS, where=is_exact, rounds=(), weight=RARE)
def thresholded_relu(g, op, x):
    return g.node(op, x, alpha=g.maybe(0.25, -0.5))


@recipe("Shrink", (F32, F64), where=is_exact, rounds=(), weight=RARE)
def shrink(g, op, x):
    return g.node(op, x, lambd=g.maybe(0.0, 1.25), bias=g.maybe(0.5, -1.0))


@recipe("HardSigmoid", NARROW_FLOATS, cancels=True)
def hard_sigmoid(g, op, x):
    return g.node(op, x, alpha=g.maybe(1 / 6, 0.7), beta=g.maybe(0.25))


@recipe("Gelu", NARROW_FLOATS, cancels=True)
def gelu(g, op, x):
    return g.node(op, x, approximate=g.maybe("none", "tanh"))


@recipe("PRelu", NARROW_FLOATS)
def prelu(g, op, x):
    return g.node(op, x, g.weights(x.dtype, g.narrowed(x.shape)))


@recipe("Clip", NARROW_FLOATS, rounds=())
def clip(g, op, x):
    return g.node(op, x, min=g.maybe(-1.0, 0.0), max=g.maybe(0.5, 6.0))


@recipe("Dropout", NARROW_FLOATS, rounds=())
def dropout(g, op, x):
    return g.node(op, x, ratio=g.maybe(0.0, 0.5))


@recipe("Add Sub", NUMBERS, rounds=[F16], weight=3)
@recipe("Mul", NUMBERS, weight=3)
@recipe("And Or Xor", [BOOL])
def binary(g, op, x):
    return g.node(op, *g.sample([x, g.partner(x)], 2))


@recipe("Equal Greater GreaterOrEqual Less LessOrEqual", NUMBERS, where=is_exact)
def compare(g, op, x):
    return g.node(op, x, g.partner(x, where=is_exact))


@recipe("Max Min", NUMBERS, rounds=())
@recipe("Sum", FLOATS, rounds=[F16])
@recipe("Mean", NARROW_FLOATS)
def variadic(g, op, x):
    # They broadcast from opset 8 on.
    others = [g.narrowed(x.shape) if g.opset >= 8 else x.shape for _ in range(g.choice([0, 1, 1, 2, 3]))]
    operands = [x, *(g.operand(x.dtype, shape) for shape in others)]
    g.shuffle(operands)
    return g.node(op, *operands)


@recipe("Div", NUMBERS)
def divide(g, op, x):
    return g.node(op, x, divisor(g, x))


@recipe("Mod", NUMBERS, where=is_exact, rounds=())
def modulo(g, op, x):
    if x.dtype == F16:  # A divisor that is computed would be inexact.
        return g.node(op, x, g.constant(g.choice([0.75, -2]), F16), fmod=1)
    return g.node(op, x, divisor(g, x), fmod=g.maybe(1) if x.dtype in INTEGERS else 1)


@recipe("Pow", FLOATS)
def power(g, op, x):
    if g.chance():
        return g.node(op, x, g.constant(g.choice([1, 2, 2, 3]), I64 if g.opset >= 12 and g.chance(0.3) else x.dtype))
    return g.node(op, positive(g, x), g.weights(x.dtype, g.narrowed(x.shape)))


@recipe("IsInf IsNaN", [F32])
def classify(g, op, x):
    special = g.input(F32, x.shape, lambda random, shape: random.choice([np.nan, np.inf, -np.inf, 0, 1.5], shape))
    signs = {"detect_negative": g.maybe(0), "detect_positive": g.maybe(0)} if op == "IsInf" else {}
    return g.node(op, special, **signs)


@recipe("Where", (*NARROW_FLOATS, *INTEGERS), rounds=(), weight=2)
def where(g, op, x):
    return g.node(op, g.partner(x, BOOL), *g.sample([x, g.operand(x.dtype, g.narrowed(x.shape))], 2))
