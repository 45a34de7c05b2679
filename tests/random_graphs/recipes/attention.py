"""Attention and RotaryEmbedding."""

import numpy as np
from onnx import TensorProto

from ..operands import between, combined, drawn, tensor, uniform, varying, with_extent
from ..table import RARE, recipe
from ..values import BOOL, F32, I64, NARROW_FLOATS, is_filled


def _mask(g, dtype, shape, is_causal):
    """It leaves every query its first key."""

    def allowed(random, shape):
        return (random.random(shape) < 0.6) | (np.arange(shape[-1]) == 0)

    is_boolean = g.chance()
    # ONNX Runtime refuses a mask for each of a group's heads, and `onnx.reference` makes NaNs of a causal boolean one.
    shape = with_extent(shape, 1, 1) if len(shape) == 4 and is_boolean and is_causal else shape
    return drawn(g, BOOL, shape, allowed) if is_boolean else uniform(g, dtype, shape, -2, 2)


@recipe("Attention", NARROW_FLOATS, weight=1.5)
def attention(g, op, x):
    batch, queries, is_causal = varying(g, 1, 2), varying(g, 1, 5), g.maybe(0, 1, 1)
    is_flat = x.dtype == F32 and g.chance()  # In float16, ONNX Runtime misreads operands of three axes.
    # ONNX Runtime lets a single causal query see every key.
    keys = queries if is_causal and min(queries) == 1 else varying(g, 1, 5)
    kv_heads, size, v_size = g.randint(1, 2), g.choice([2, 4, 8]), g.choice([3, 4, 8])
    heads, past = kv_heads * g.randint(1, 3), varying(g, 1, 4) if g.chance(0.4) else None
    total = combined(int.__add__, keys, past or 0)

    def layout(heads, length, size):
        return (batch, length, heads * size) if is_flat else (batch, heads, length, size)

    is_padded = g.opset >= 24 and not (past or is_causal) and g.chance(0.4)
    lengths = between(g, I64, [batch], 1, min(keys)) if is_padded else None
    # `onnx.reference` adds the padding to the mask in place, so that needs a batch axis.
    leading = [batch if is_padded else g.choice([batch, 1]), g.choice([heads, 1])] if is_padded or g.chance(0.7) else []
    has_mask = (is_padded and max(batch) > 1) or g.chance()
    mask = _mask(g, x.dtype, (*leading, queries, total), is_causal) if has_mask else None
    shapes = [layout(heads, queries, size), layout(kv_heads, keys, size), layout(kv_heads, keys, v_size)]
    inputs = [*(tensor(g, x.dtype, shape) for shape in shapes), mask]
    inputs += [past and tensor(g, x.dtype, (batch, kv_heads, past, n)) for n in (size, v_size)]
    # The standard leaves it unclear whether the cap and the scores that are returned come before the mask.
    is_masked = mask or is_causal or is_padded
    options = {"is_causal": is_causal, "scale": g.maybe(0.25), "softcap": None if is_masked else g.maybe(1.5)}
    options |= {"q_num_heads": heads, "kv_num_heads": kv_heads} if is_flat else {}
    like = [(x.dtype, layout(heads, queries, v_size), False)]
    like += [past and (x.dtype, (batch, kv_heads, total, n), False) for n in (size, v_size)]
    if g.chance(0.3):
        options["qk_matmul_output_mode"] = 3 if is_masked else g.choice([2, 3] if options["softcap"] else [0, 1, 2, 3])
        like.append((x.dtype, (batch, heads, queries, total), False))
    like = like if any(like[1:]) else like[:1]
    return g.node(op, *inputs, lengths, softmax_precision=g.maybe(TensorProto.FLOAT), like=like, **options)


@recipe("RotaryEmbedding", NARROW_FLOATS, weight=2 * RARE)
def rotary_embedding(g, op, x):
    if x.rank == 4 and is_filled(x.shape) and x.shape[3].is_fixed and x.shape[3][0] % 2 == 0:
        (batch, _, length, (size, *_)), heads = x.shape, None
    else:
        batch, length, size, heads = varying(g, 1, 2), varying(g, 1, 5), g.choice([2, 4, 8, 32]), g.maybe(1, 3)
        x = tensor(g, x.dtype, (batch, length, heads * size) if heads else (batch, 2, length, size))
    rotated, places = g.maybe(2 * g.randint(1, size // 2)), max(length) + 3
    positions = between(g, I64, (batch, length), 0, places - 1) if g.chance(0.7) else None
    shape = (*([places] if positions else [batch, length]), (rotated or size) // 2)
    caches = [uniform(g, x.dtype, shape, -1, 1) for _ in range(2)]
    options = {"interleaved": g.maybe(0, 1), "rotary_embedding_dim": rotated, "num_heads": heads}
    return g.node(op, x, *caches, positions, like=[(x.dtype, x.shape, False)], **options)
