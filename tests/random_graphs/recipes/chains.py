"""Patterns that the passes look for, and that chance alone would seldom make."""

import math

from ..table import chain
from ..values import F32, FLOATS, NARROW_FLOATS, NUMBERS, ONE, is_filled
from .layers import is_image

ACTIVATIONS = ["Relu", "Relu", "Sigmoid", "Tanh", "Gelu", "HardSwish", "Clip", "LeakyRelu"]
ELEMENTWISE = [*ACTIVATIONS, "Add", "Add", "Sub", "Mul", "Mul", "Div", "Neg", "Abs", "Max", "Where", "Cast", "Sqrt"]
VIEWS = ["Transpose", "Reshape", "Slice", "Expand", "Unsqueeze", "Identity"]


def _link(g, x):
    """An inner value sometimes gets other users, or becomes an output, which a pass must then keep."""
    return g.share(x) if g.chance(0.2) else x


def _then(g, ops, x):
    suitable = [op for op in ops if g.suits(op, x)]
    return g.apply(g.choice(suitable), _link(g, x)) if suitable else x


def _epilogue(g, x, bias_shape):
    """A bias, a residual and an activation, any of which may be missing."""
    for shape in g.sample([bias_shape, x.shape], g.randint(0, 2)):
        x = g.node("Add", *g.sample([_link(g, x), g.operand(x.dtype, shape)], 2))
    return _then(g, ACTIVATIONS, x) if g.chance(0.8) else x


@chain("Conv", NARROW_FLOATS, where=is_image, weight=6)
@chain("ConvTranspose", NARROW_FLOATS, where=is_image, weight=1)
def convolution_block(g, op, x):
    y = g.apply(op, x)
    if g.chance(0.7):
        y = _then(g, ["BatchNormalization"], y)
    return _epilogue(g, y, (y.shape[1], *[ONE] * (y.rank - 2)))


@chain("MatMul", FLOATS, where=lambda x: x.rank > 1, weight=6)
@chain("Gemm", FLOATS, where=lambda x: x.rank == 2, weight=3)
def dense_block(g, op, x):
    y = g.apply(op, x)
    if g.chance(0.2):
        y = _then(g, VIEWS, y)
    return _epilogue(g, y, y.shape[-1:])


@chain("Add", NUMBERS, weight=12)
def elementwise_run(g, op, x):
    """With a view here and there, which fusion and the reuse of memory must see through."""
    x = g.apply(op, x)
    for _ in range(g.randint(1, 5)):
        x = _then(g, VIEWS if g.chance(0.2) else ELEMENTWISE, x)
    return x


@chain("Add", NUMBERS, where=lambda x: x.rank > 1, weight=3)
def value_beside_its_own_view(g, op, x):
    """Computing this in place would overwrite elements that are yet to be read."""
    y = g.node("Neg", x)
    if y.shape[-1] == y.shape[-2]:
        view = g.node("Transpose", y, perm=[*range(y.rank - 2), y.rank - 1, y.rank - 2])
    else:
        view = g.node("Slice", y, starts=[0], ends=[1], axes=[g.choice([0, y.rank - 1])])
    return g.node(op, *g.sample([y, view], 2))


def _product(g, *factors):
    """In any order."""
    result, *others = g.sample(factors, len(factors))
    for other in others:
        result = g.node("Mul", *g.sample([result if result.known else _link(g, result), other], 2))
    return result


@chain("Erf", [F32], weight=3)
@chain("Tanh", [F32], weight=3)
def spelt_out_gelu(g, op, x):
    """One number is sometimes another, which makes it no GELU."""

    def number(value):
        return g.constant(value * (1.25 if g.chance(0.05) else 1), x.dtype, is_exact=False)

    if op == "Tanh":
        cube = g.node("Pow", x, g.constant(3, x.dtype)) if g.chance() else _product(g, x, x, x)
        argument = _product(g, g.node("Add", x, _product(g, cube, number(0.044715))), number(math.sqrt(2 / math.pi)))
    else:
        argument = g.node("Div", x, number(2**0.5)) if g.chance() else _product(g, x, number(0.5**0.5))
    gate = g.node("Add", *g.sample([_link(g, g.node(op, _link(g, argument))), number(1)], 2))
    return _product(g, x, gate, number(0.5))


@chain("ReduceMean", [F32], where=lambda x: x.rank > 0 and is_filled(x.shape), weight=5)
def spelt_out_norm(g, op, x):
    """Its two means are sometimes along different axes."""
    axis = g.choice([x.rank - 1, g.randrange(x.rank)])

    def mean(terms):
        return g.node(op, _link(g, terms), axes=[g.randrange(x.rank) if g.chance(0.1) else axis])

    deviation = g.node("Sub", x, _link(g, mean(x))) if g.chance(0.7) else x
    squares = g.node("Pow", deviation, g.constant(2, x.dtype)) if g.chance() else g.node("Mul", deviation, deviation)
    root = g.node("Sqrt", _link(g, g.node("Add", mean(squares), g.constant(0.125, x.dtype))))
    y = g.node("Div", _link(g, deviation), root) if g.chance() else _product(g, deviation, g.node("Reciprocal", root))
    for parameter in ["Mul", "Add"][: g.randint(0, 2)]:
        shape = x.shape[-1:] if g.chance(0.7) else g.narrowed(x.shape)
        y = g.node(parameter, *g.sample([_link(g, y), g.weights(x.dtype, shape)], 2))
    return y


@chain("MatMul", [F32], where=lambda x: x.rank == 3 and is_filled(x.shape) and x.shape[2].is_fixed, weight=8)
def spelt_out_attention(g, op, x):
    """With its three products, and with heads of keys that are sometimes repeated."""
    batch, length, depth = x.shape
    key_heads, group, width = g.randint(1, 2), g.randint(1, 2), g.choice([2, 8])
    heads = key_heads * group

    def reshaped(y, target, shape):
        return g.node("Reshape", _link(g, y), shape=target, like=[(F32, shape, False)])

    def projected(count):
        y = g.node(op, x, g.weights(F32, (depth, count * width), -0.3 / max(depth), 0.3 / max(depth)))
        y = g.node("Add", _link(g, y), g.weights(F32, (count * width,))) if g.chance(0.7) else y
        y = g.node("Transpose", reshaped(y, [0, 0, count, width], (batch, length, count, width)), perm=[0, 2, 1, 3])
        if count == heads:
            return y
        y = g.node("Unsqueeze", y, axes=[2])
        y = g.node("Mul", y, g.constant([[[1]]] * group, F32))
        return reshaped(y, [0, heads, -1, width], (batch, heads, length, width))

    def scaled(y):
        return g.node(g.choice(["Mul", "Div"]), _link(g, y), g.constant(0.75, F32)) if g.chance(0.4) else y

    q, k, v = projected(heads), projected(key_heads), projected(key_heads)
    scores = scaled(g.node(op, scaled(q), scaled(g.node("Transpose", k, perm=[0, 1, 3, 2]))))
    if g.chance(0.6):
        scores = g.node("Add", *g.sample([_link(g, scores), g.operand(F32, g.narrowed(scores.shape))], 2))
    weights = g.node("Softmax", _link(g, scores), axis=2 if g.opset >= 13 and g.chance(0.1) else 3)
    return g.node("Transpose", g.node(op, _link(g, weights), v), perm=[0, 2, 1, 3])
