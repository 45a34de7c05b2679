"""What ONNX Runtime's optimisers make of products, activations and norms. test_onnx_contrib*.py have the rest."""

from onnx import helper

from ..operands import tensor, varying
from ..table import MICROSOFT, RARE, recipe
from ..values import F32, NARROW_FLOATS, ONE, is_filled
from .layers import convolve, gemm, kernel
from .norms import epsilon_over, is_filled_image

CONV_ACTIVATIONS = {"Relu": None, "Sigmoid": None, "Tanh": None, "LeakyRelu": [0.2], "Clip": [-0.5, 1.0]}
CONV_ACTIVATIONS |= {"HardSigmoid": [0.25, 0.375]}
GEMM_ACTIVATIONS = {name: {} for name in ("Relu", "Sigmoid", "Tanh", "Softplus", "Softsign")}
GEMM_ACTIVATIONS |= {"LeakyRelu": {"alpha": 0.2}, "Elu": {"alpha": 1.5}, "HardSigmoid": {"alpha": 0.25, "beta": 0.375}}
GEMM_ACTIVATIONS |= {"Selu": {"alpha": 1.5, "gamma": 1.25}}


def _has_rows(x):
    return x.rank > 0 and is_filled(x.shape)


def _fuse(node, op, attributes):
    """Turns a standard node into its fused form."""
    node.domain, _, node.op_type = op.rpartition(".")
    node.attribute.extend(helper.make_attribute(name, value) for name, value in attributes.items() if value)


@recipe(f"{MICROSOFT}.FusedConv", [F32], where=is_filled_image, cancels=True)
def fused_conv(g, op, x):
    y, activation = convolve(g, "Conv", x), g.maybe(*CONV_ACTIVATIONS)
    node = g.nodes.pop()
    _fuse(node, op, {"activation": activation, "activation_params": CONV_ACTIVATIONS.get(activation)})
    if g.chance(0.4):
        node.input.extend([*[""] * (3 - len(node.input)), tensor(g, F32, y.shape).name])
    g.nodes.append(node)
    return y


@recipe(f"{MICROSOFT}.FusedGemm", [F32], where=lambda x: x.rank == 2 and is_filled(x.shape), cancels=True)
def fused_gemm(g, op, x):
    y, activation = gemm(g, "Gemm", x), g.choice(list(GEMM_ACTIVATIONS))
    parameters = {f"activation_{name}": value for name, value in GEMM_ACTIVATIONS[activation].items()}
    _fuse(g.nodes[-1], op, {"activation": activation, **parameters})
    return y


@recipe(f"{MICROSOFT}.FusedMatMul", [F32], where=lambda x: x.rank > 1 and is_filled(x.shape))
def fused_matmul(g, op, x):
    """With `transBatch`, an operand's first axis is that of its rows, and the batch axes follow."""
    trans_a, trans_b = g.maybe(0, 1), g.maybe(0, 1)
    batch_a, batch_b = (1 if x.rank > 2 and g.chance(0.3) else None for _ in range(2))
    *batch, rows, depth = (*x.shape[1:-1], x.shape[0], x.shape[-1]) if batch_a else x.shape
    rows, depth = (depth, rows) if trans_a else (rows, depth)
    columns = varying(g, 1, 9)
    first, second = (columns, depth) if trans_b else (depth, columns)
    others = batch if batch_a or batch_b else g.narrowed(batch)
    b = kernel(g, F32, (first, *others, second) if batch_b else (*others, first, second), max(depth))
    options = {"transA": trans_a, "transB": trans_b, "transBatchA": batch_a, "transBatchB": batch_b}
    return g.node(op, x, b, alpha=g.maybe(0.125, -1.5), like=[(F32, (*batch, rows, columns), False)], **options)


@recipe(f"{MICROSOFT}.Gelu {MICROSOFT}.QuickGelu", NARROW_FLOATS, cancels=True, weight=RARE)
@recipe(f"{MICROSOFT}.BiasGelu {MICROSOFT}.FastGelu", NARROW_FLOATS, where=_has_rows, cancels=True, weight=RARE)
def gelu(g, op, x):
    has_bias = op.endswith("BiasGelu") or (op.endswith("FastGelu") and g.chance())
    bias, alpha = g.weights(x.dtype, x.shape[-1:]) if has_bias else None, g.maybe(1.0) if "Quick" in op else None
    return g.node(op, x, bias, alpha=alpha, like=[(x.dtype, x.shape, False)])


@recipe("SimplifiedLayerNormalization", NARROW_FLOATS, where=_has_rows, weight=RARE)
def simplified_layer_norm(g, op, x):
    axis = g.randrange(x.rank)
    like = [(x.dtype, x.shape, False)]
    if x.dtype == F32 and g.chance(0.3):
        like.append((F32, (*x.shape[:axis], *[ONE] * (x.rank - axis)), False))
    options = {"axis": None if axis == x.rank - 1 and g.chance() else g.signed(axis, x.rank), "stash_type": g.maybe(1)}
    return g.node(
        op,
        x,
        g.weights(x.dtype, x.shape[axis:]),
        epsilon=0.1 if len(like) > 1 else epsilon_over(g, x.shape[axis:]),
        like=like,
        **options,
    )


def _is_hidden_state(x):
    return x.rank in (2, 3) and is_filled(x.shape)


@recipe(f"{MICROSOFT}.SkipLayerNormalization", NARROW_FLOATS, where=_is_hidden_state, cancels=True)
@recipe(f"{MICROSOFT}.SkipSimplifiedLayerNormalization", NARROW_FLOATS, where=_is_hidden_state)
def skip_layer_norm(g, op, x):
    """ONNX Runtime leaves the mean and the deviation unwritten, so they are never asked for."""
    shapes = [x.shape, x.shape, *([x.shape[1:], (ONE, *x.shape[1:])] if x.rank == 3 else [])]
    inputs = [x, tensor(g, x.dtype, g.choice(shapes)), g.weights(x.dtype, x.shape[-1:])]
    inputs += [g.weights(x.dtype, x.shape[-1:]) if g.chance() else None for _ in range(1 if "Simplified" in op else 2)]
    like = [(x.dtype, x.shape, False)]
    like += [None, None, *like] if g.chance() else []
    return g.node(op, *inputs, epsilon=g.choice([0.1, 0.01]), like=like)
