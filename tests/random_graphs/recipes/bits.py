"""Operators on the bits of integers."""

import numpy as np
from onnx import helper

from ..operands import between, drawn
from ..table import RARE, recipe
from ..values import F16, F32, F64, I8, I16, I32, I64, INTEGERS, NUMBERS, U8, U16, U32, U64

SAME_WIDTH = {F16: [I16, U16], F32: [I32, U32], F64: [I64, U64], I32: [U32], I64: [U64]}


def _any_bits(g, dtype, shape):
    limits = np.iinfo(dtype)
    return drawn(g, dtype, shape, lambda random, shape: random.integers(limits.min, limits.max, shape, dtype, True))


@recipe("BitwiseAnd BitwiseNot BitwiseOr BitwiseXor", INTEGERS, weight=RARE)
def bitwise(g, op, x):
    if g.chance():
        return g.node(op, *([x] if op == "BitwiseNot" else g.sample([x, g.partner(x)], 2)))
    dtype = g.choice([I8, I16, I32, I64, U8, U16, U32, U64])
    shapes = [x.shape] if op == "BitwiseNot" else g.sample([x.shape, g.narrowed(x.shape)], 2)
    return g.leaf(g.node(op, *(_any_bits(g, dtype, shape) for shape in shapes)))


@recipe("BitShift", NUMBERS, indirect=True, weight=RARE)
def bit_shift(g, op, x):
    dtype, shapes = g.choice([U8, U16, U32, U64]), g.sample([x.shape, g.narrowed(x.shape)], 2)
    counts = between(g, dtype, shapes[1], 0, 8 * dtype.itemsize - 1)
    return g.node(op, _any_bits(g, dtype, shapes[0]), counts, direction=g.choice(["LEFT", "RIGHT"]))


@recipe("BitCast", NUMBERS, where=lambda x: x.is_exact, rounds=(), weight=RARE)
def bit_cast(g, op, x):
    """A zero that is computed may have either sign, so the floats are ones that no arithmetic has touched."""
    x = x if x.dtype in INTEGERS else drawn(g, x.dtype, x.shape)
    bits = g.leaf(g.node(op, x, to=helper.np_dtype_to_tensor_dtype(g.choice(SAME_WIDTH[x.dtype]))))
    return [bits, g.node(op, bits, to=helper.np_dtype_to_tensor_dtype(x.dtype))]
