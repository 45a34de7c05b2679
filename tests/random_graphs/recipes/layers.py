"""Products, convolutions, pools and resizing."""

import numpy as np

from ..integers import integers
from ..operands import combined, drawn
from ..table import RARE, recipe
from ..values import F32, FLOATS, I64, NARROW_FLOATS, SCENARIOS, Extent, in_scenario, is_filled


def is_image(x):
    """Of one to three spatial axes, with fixed channels; only its batch may be empty."""
    return 3 <= x.rank <= 5 and x.shape[1].is_fixed and is_filled(x.shape[1:])


def is_thumbnail(x):
    """`onnx.reference` resizes one element at a time, in Python."""
    return x.rank == 4 and is_filled(x.shape) and max(Extent.product(x.shape)) <= 200


def kernel(g, dtype, shape, fan_in):
    """Weights that keep a layer's results about as large as its operands."""
    bound = 1.5 / max(1, fan_in) ** 0.5
    return g.weights(dtype, shape, -bound, bound)


@recipe("MatMul", FLOATS, where=lambda x: x.rank > 0, weight=3)
def matmul(g, op, x):
    depth = x.shape[-1]
    if x.rank > 1 and g.chance(0.2):  # As attention has it.
        swapped = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
        return g.node(op, x, g.node("Transpose", g.operand(x.dtype, x.shape), perm=swapped))
    # ONNX Runtime leaves the result unwritten where an empty depth meets a vector or a broadcast batch.
    shapes = [(depth, *g.shape(1))] * 3
    if is_filled(x.shape):
        shapes += [(depth,), (*g.narrowed(x.shape[:-2]), depth, *g.shape(1))]
    return g.node(op, x, kernel(g, x.dtype, g.choice(shapes), max(depth)))


@recipe("Gemm", FLOATS, where=lambda x: x.rank == 2, weight=2)
def gemm(g, op, x):
    trans_a, trans_b = g.maybe(0, 1), g.maybe(1)
    rows, depth = x.shape[::-1] if trans_a else x.shape
    [columns] = g.shape(1)
    b = kernel(g, x.dtype, (columns, depth) if trans_b else (depth, columns), max(depth))
    c = g.operand(x.dtype, g.narrowed((rows, columns))) if g.opset < 11 or g.chance(0.8) else None
    beta = g.maybe(1.0, 0.5, 0.0) if min(depth) > 0 else None  # ONNX Runtime ignores it at a depth of 0.
    return g.node(op, x, b, c, transA=trans_a, transB=trans_b, alpha=g.maybe(1.0, -0.5), beta=beta)


def windows_over(g, x, dilates):
    """The attributes of windows that fit `x` in every scenario."""
    sizes, dilations, befores, afters = [], [], [], []
    for extent in x.shape[2:]:
        size, dilation = g.randint(1, 3), g.choice([1, 1, 2]) if dilates else 1
        before, after = g.randrange(size), g.randrange(size)
        if dilation > 1 and min(extent) < dilation * (size - 1) + 1:
            dilation = 1
        if min(extent) + before + after < size:
            before = after = size // 2
        for values, value in zip((sizes, dilations, befores, afters), (size, dilation, before, after), strict=True):
            values.append(value)
    windows = {"kernel_shape": sizes, "strides": [g.choice([1, 1, 2]) for _ in sizes]}
    # With a stride beyond the window, the padding that ONNX's formula gives is negative.
    if max(dilations) == 1 and all(map(int.__ge__, sizes, windows["strides"])) and g.chance(0.25):
        return windows | {"auto_pad": g.choice(["SAME_UPPER", "SAME_LOWER"])}
    return windows | {"pads": befores + afters, "dilations": dilations if dilates else None}


@recipe("Conv ConvTranspose", NARROW_FLOATS, where=is_image, weight=2)
def convolve(g, op, x):
    channels = x.shape[1][0]
    groups = g.choice([1, g.choice([n for n in range(1, channels + 1) if channels % n == 0])])
    features = groups * g.choice([1, 2, 3, 8] if groups < 4 else [1, 2])
    windows = windows_over(g, x, dilates=True)
    leading = (features, channels // groups) if op == "Conv" else (channels, features // groups)
    weight = kernel(g, x.dtype, (*leading, *windows["kernel_shape"]), channels // groups * max(windows["kernel_shape"]))
    bias = g.weights(x.dtype, [features]) if g.chance(0.6) else None
    like = None
    if op == "ConvTranspose" and "pads" in windows:
        # Its padding crops, and must leave something.
        windows["pads"] = [g.randint(0, (size - 1) // 2) for size in windows["kernel_shape"] * 2]
        windows["output_padding"] = g.maybe([g.randrange(stride) for stride in windows["strides"]])
    elif op == "ConvTranspose":
        pairs = zip(x.shape[2:], windows["strides"], strict=True)
        like = [(x.dtype, (x.shape[0], features, *(Extent.product([n, Extent.of(s)]) for n, s in pairs)), False)]
    return g.node(op, x, weight, bias, group=groups, like=like, **windows)


@recipe("AveragePool", NARROW_FLOATS, where=is_image)
@recipe("LpPool", NARROW_FLOATS, where=is_image, weight=RARE)
@recipe("MaxPool", NARROW_FLOATS, where=is_image, rounds=())
def pool(g, op, x):
    windows = windows_over(g, x, dilates=g.has_attribute(op, "dilations"))
    # From opset 19, ONNX Runtime leaves automatic padding at the far end out of the count.
    if op == "AveragePool" and (g.opset < 19 or "pads" in windows):
        windows["count_include_pad"] = g.maybe(1)
    # Before opset 22, ONNX counts a last window that starts in the padding, and its runtimes do not.
    if g.opset >= 22 and "pads" in windows:
        windows["ceil_mode"] = g.maybe(1)
    if op == "LpPool":
        windows["p"] = g.maybe(1, 2, 3)
    has_indices = op == "MaxPool" and g.opset >= 8 and x.is_exact and g.chance(0.3)
    return g.node(op, x, outputs=1 + has_indices, **windows)


@recipe("GlobalAveragePool", NARROW_FLOATS, where=is_image)
@recipe("GlobalMaxPool", NARROW_FLOATS, where=is_image, rounds=())
def global_pool(g, op, x):
    return g.node(op, x)


@recipe("GlobalLpPool", NARROW_FLOATS, where=lambda x: is_image(x) and is_filled(x.shape), weight=RARE)
def global_lp_pool(g, op, x):
    return g.node(op, x, p=g.maybe(1, 2, 3), like=[(x.dtype, (*x.shape[:2], *[1] * (x.rank - 2)), False)])


@recipe("MaxUnpool", [F32], where=lambda x: is_image(x) and is_filled(x.shape) and x.rank < 5, weight=RARE)
def max_unpool(g, op, x):
    """No two indices are the same, since either value could then win."""
    sizes = [g.randint(1, 3) for _ in x.shape[2:]]
    strides, pads = [g.randint(1, 2) for _ in sizes], [g.randint(0, (size - 1) // 2) for size in sizes]
    axes = zip(x.shape[2:], strides, sizes, pads, strict=True)
    result = (*x.shape[:2], *(combined(lambda n, s, size, pad: (n - 1) * s + size - 2 * pad, *each) for each in axes))

    def distinct(random, shape):
        scenario = [in_scenario(x.shape, s) for s in SCENARIOS].index(shape)
        return random.choice(Extent.product(result)[scenario], shape, replace=False)

    inputs = [x, drawn(g, I64, x.shape, distinct), integers(g, result) if g.chance(0.3) else None]
    options = {"kernel_shape": sizes, "strides": strides, "pads": pads * 2 if any(pads) else None}
    return g.node(op, *inputs, like=[(F32, result, x.is_exact)], **options)


@recipe("Upsample", [F32], where=is_thumbnail)
def upsample(g, op, x):
    return g.node(op, x, mode=g.maybe("nearest", "linear"), scales=[1.0, 1.0, *g.choices([1.0, 2.0, 4.0, 1.5], k=2)])


@recipe("Resize", [F32], where=is_thumbnail, weight=2)
def resize(g, op, x):
    mode = g.choice(["nearest", "linear", *(["cubic"] if g.opset >= 11 else [])])
    # `nearest` is discontinuous in the coordinates, which only powers of two leave exact.
    factors = [1.0, 2.0, 4.0] if mode == "nearest" else [1.0, 2.0, 1.5, 3.0]
    scales = [1.0, 1.0, *(g.choice([*factors, *([0.5] if min(extent) > 1 else [])]) for extent in x.shape[2:])]
    if g.opset < 11:
        return g.node(op, x, mode=mode, scales=scales)
    transforms = ["half_pixel", "pytorch_half_pixel", "asymmetric", *([] if mode == "nearest" else ["align_corners"])]
    options = {"mode": mode, "coordinate_transformation_mode": g.maybe(*transforms)}
    if mode == "nearest":
        options["nearest_mode"] = g.maybe("floor", "ceil", "round_prefer_ceil")
    absent = g.constant([], F32) if g.opset < 13 else None
    if mode != "nearest" and g.chance(0.4):
        # They are an input, since ONNX Runtime's shape inference refuses some that are computed.
        shape = (*x.shape[:2], Extent.of(g.randint(2, 7)), Extent.of(g.randint(2, 7)))
        sizes = g.scenario_input([np.array(in_scenario(shape, scenario), I64) for scenario in SCENARIOS])
        return g.node(op, x, absent, absent, sizes, **options)
    return g.node(op, x, absent, scales=scales, **options)
