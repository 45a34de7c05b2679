"""Quantising, and products of quantised tensors.

The scales are such that a quotient is exactly halfway between two integers, or is far from it.
"""

import numpy as np
from onnx import helper

from ..operands import between, drawn, varying, with_extent
from ..table import RARE, recipe
from ..values import F32, I8, I16, I32, NARROW_FLOATS, U8, U16, exact_numbers, is_filled
from .layers import is_image, windows_over

SCALES = [1 / 128, 1 / 8, 1 / 4, 3 / 32, 5 / 64]


def _codes(g, dtype, shape):
    return between(g, dtype, shape, np.iinfo(dtype).min, np.iinfo(dtype).max)


def _one_of(g, dtype, shape, options):
    return drawn(g, dtype, shape, lambda random, shape: random.choice(options, shape))


def _granularity(g, x):
    """The shape of the scale, for a whole tensor, an axis or blocks along one, and the attributes that say so."""
    if g.opset < 13 or x.rank == 0 or g.chance(0.3):
        return (), {}
    axis = g.randrange(x.rank)
    options = {"axis": None if axis == 1 and g.chance() else g.signed(axis, x.rank)}
    if g.opset < 21 or min(x.shape[axis]) < 4 or g.chance(0.3):
        return (x.shape[axis],), options
    size = g.randint(2, 3)
    return with_extent(x.shape, axis, x.shape[axis].map(lambda n: -(-n // size))), options | {"block_size": size}


def _code_dtype(g, x):
    return g.choice([U8, I8, *([U16, I16] if g.opset >= 21 and x.dtype == F32 else [])])


@recipe("QuantizeLinear", NARROW_FLOATS, where=lambda x: x.is_exact and is_filled(x.shape), weight=2 * RARE)
def quantize(g, op, x):
    (shape, options), dtype = _granularity(g, x), _code_dtype(g, x)
    # In float16, ONNX Runtime truncates a quotient that it should round, so there each is a whole number.
    scale = _one_of(g, x.dtype, shape, SCALES if x.dtype == F32 else [1 / 16, 1 / 128])
    zero = None if (dtype == U8 or g.opset >= 21) and g.chance(0.3) else _codes(g, dtype, shape)
    to = helper.np_dtype_to_tensor_dtype(dtype) if not zero and (dtype != U8 or g.chance()) else None
    codes = g.node(op, x, scale, zero, output_dtype=to, like=[(dtype, x.shape, True)], **options)
    return [codes, g.node("DequantizeLinear", codes, scale, zero, like=[(x.dtype, x.shape, False)], **options)]


@recipe("DequantizeLinear", NARROW_FLOATS, where=lambda x: is_filled(x.shape), indirect=True, weight=2 * RARE)
def dequantize(g, op, x):
    (shape, options), dtype = _granularity(g, x), I32 if g.chance(0.2) else _code_dtype(g, x)
    result = x.dtype if g.opset >= 19 else F32
    codes = between(g, I32, x.shape, -300, 300) if dtype == I32 else _codes(g, dtype, x.shape)
    step = 1e-4 if dtype in (U16, I16) else 0.02
    zero = _codes(g, dtype, shape) if dtype != I32 and g.chance(0.7) else None
    scale = g.weights(result, shape, step / 4, step)
    return g.node(op, codes, scale, zero, like=[(result, x.shape, False)], **options)


@recipe("DynamicQuantizeLinear", [F32], where=lambda x: is_filled(x.shape), weight=RARE)
def dynamic_quantize(g, op, x):
    def with_an_odd_range(random, shape):
        """In sixteenths. A 255th of it then divides none of them to a half."""
        numbers = exact_numbers(random, F32, shape)
        if (numbers.max(initial=0) - numbers.min(initial=0)) * 16 % 2 == 0:
            farthest = np.abs(numbers).argmax()
            numbers.flat[farthest] += np.copysign(1 / 16, numbers.flat[farthest])
        return numbers

    like = [(U8, x.shape, True), (F32, (), False), (U8, (), True)]
    return g.node(op, drawn(g, F32, x.shape, with_an_odd_range), like=like)


def _factors(g, op, shapes, channels):
    """The inputs of a product, for operands of those shapes, and the dtype of its result."""
    a_dtype, b_dtype = g.choice([(U8, U8), (U8, I8), (I8, I8)])
    # Without VNNI, ONNX Runtime saturates the sum of two products unless signed weights have seven bits.
    a, b = _codes(g, a_dtype, shapes[0]), between(g, b_dtype, shapes[1], *((0, 255) if b_dtype == U8 else (-64, 63)))
    per_channel = [channels] if op != "ConvInteger" and g.chance(0.4) else []
    a_zero = _codes(g, a_dtype, ())
    b_zero = between(g, b_dtype, per_channel, *((120, 136) if b_dtype == U8 else (-8, 8)))
    if op == "QLinearConv" and per_channel:  # ONNX Runtime wants them all the same.
        b_zero = _one_of(g, b_dtype, per_channel, [128 if b_dtype == U8 else 0])
    if op.endswith("Integer"):
        return [a, b, g.maybe(a_zero, a_zero), g.maybe(b_zero, b_zero)], I32
    # Together they multiply a sum by a power of two and divide it by an odd number.
    a_scale, b_scale = _one_of(g, F32, (), [1 / 32]), _one_of(g, F32, per_channel, [1 / 64, 1 / 32])
    y_scale = _one_of(g, F32, (), [n / 2048 for n in (201, 333, 625)])
    return [a, a_scale, a_zero, b, b_scale, b_zero, y_scale, _codes(g, a_dtype, ())], a_dtype


@recipe(
    "MatMulInteger QLinearMatMul", [F32], where=lambda x: x.rank > 1 and is_filled(x.shape), indirect=True, weight=RARE
)
def integer_matmul(g, op, x):
    columns = varying(g, 1, 9)
    shape = (*(g.narrowed(x.shape[:-2]) if g.chance(0.3) else ()), x.shape[-1], columns)
    inputs, dtype = _factors(g, op, [x.shape, shape], columns if len(shape) == 2 else 1)
    return g.leaf(g.node(op, *inputs, like=[(dtype, (*x.shape[:-1], columns), True)]))


@recipe(
    "ConvInteger QLinearConv", [F32], where=lambda x: is_image(x) and is_filled(x.shape), indirect=True, weight=RARE
)
def integer_conv(g, op, x):
    channels, windows = x.shape[1][0], windows_over(g, x, dilates=True)
    groups = g.choice([1, g.choice([n for n in range(1, channels + 1) if channels % n == 0])])
    features = groups * g.randint(1, 3)
    inputs, _ = _factors(g, op, [x.shape, (features, channels // groups, *windows["kernel_shape"])], features)
    if op == "QLinearConv" and g.chance():
        inputs.append(between(g, I32, [features], -5000, 5000))
    return g.leaf(g.node(op, *inputs, group=groups, **windows))
