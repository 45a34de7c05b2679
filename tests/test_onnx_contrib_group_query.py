"""GroupQueryAttention of `com.microsoft`, beside ONNX Runtime."""

import numpy as np
import pytest
from onnx_contrib import forms, require_as_onnx_runtime
from onnx_graphs import floats

HEADS, SIZE, ROOM = 4, 32, 9
# The new tokens, and each item's length with them: prompts, single tokens, and the later part of a prompt.
PROMPTS = [(5, [5, 5]), (4, [4, 2, 3]), (1, [1])]
STEPS = [(1, [6, 6]), (1, [7, 3]), (3, [8])]


def inputs_of(form, length, totals):
    batch, total, kv_heads = len(totals), max(totals), form.get("kv_heads", 2)
    pasts = np.maximum(0, np.array(totals) - length)

    def numbers(*shape, seed):
        return floats(*shape, seed=seed, dtype=form.get("dtype", "f4"))

    def cache(seed):
        """The places beyond an item's past hold NaN, which must not reach the result."""
        x = numbers(batch, kv_heads, ROOM if form.get("fixed_cache") else total - length, SIZE, seed=seed)
        x.swapaxes(1, 2)[np.arange(x.shape[2]) >= pasts[:, None]] = np.nan
        return x if form.get("past", True) else None

    heads = [HEADS, kv_heads, kv_heads]
    query, key, value = (numbers(batch, length, count * SIZE, seed=seed) for seed, count in enumerate(heads))
    if form.get("packed"):
        query, key, value = np.concatenate([query, key, value], -1), None, None
    rotated, scores = form.get("rotated"), form.get("scores")
    return {
        "query": query,
        "key": key,
        "value": value,
        "past_key": cache(3),
        "past_value": cache(4),
        "last_places": np.array(totals, "i4") - 1,
        "total": np.array(total, "i4").reshape(form.get("total_shape", ())),
        "cos": numbers(ROOM, rotated // 2, seed=5) if rotated else None,
        "sin": numbers(ROOM, rotated // 2, seed=6) if rotated else None,
        # They are consecutive, since for a prompt ONNX Runtime reads only the first.
        "positions": 1 + pasts[:, None] + np.arange(length) if form.get("positions") else None,
        "scores_bias": numbers(*((batch, HEADS) if scores == "full" else (1, 1)), length, total, seed=7)
        if scores
        else None,
        "sinks": numbers(HEADS, seed=8) if form.get("sinks") else None,
    }


def within_lengths(name, x, inputs):
    """Without the rows of a prompt's padding, and the unused places of a cache."""
    rows = x if name == "y" else x.swapaxes(1, 2)
    return rows[np.arange(rows.shape[1]) <= inputs["last_places"][:, None]]


@pytest.mark.parametrize(
    **forms(
        plain={},
        no_past={"past": False},
        fixed_cache={"fixed_cache": True},
        one_group={"kv_heads": 1},
        no_groups={"kv_heads": HEADS},
        packed={"packed": True},
        total_as_a_vector={"total_shape": (1,)},
        scale={"attributes": {"scale": 0.5}},
        soft_cap={"attributes": {"softcap": 0.5}},
        local_window={"attributes": {"local_window_size": 2}},
        wide_window={"fixed_cache": True, "attributes": {"local_window_size": 6}},
        smooth_softmax={"attributes": {"smooth_softmax": 1}},
        sinks={"sinks": True},
        scores_bias={"scores": "full"},
        shared_scores_bias={"scores": "shared", "attributes": {"softcap": 0.5, "local_window_size": 3}},
        rotary={"rotated": SIZE},
        rotary_interleaved={"rotated": SIZE, "attributes": {"rotary_interleaved": 1}},
        rotary_partial={"rotated": SIZE // 2},
        rotary_packed={"rotated": SIZE, "packed": True, "fixed_cache": True},
        rotary_positions={"rotated": SIZE, "positions": True},
        scores_before_softmax={"attributes": {"qk_output": 1}},
        scores_after_softmax={"attributes": {"qk_output": 2}},
        float16={"dtype": "f2", "rotated": SIZE},
    )
)
def test_group_query_attention(form, device):
    attributes = {"num_heads": HEADS, "kv_num_heads": form.get("kv_heads", 2), **form.get("attributes", {})}
    attributes["do_rotary"] = int("rotated" in form)
    shapes = PROMPTS + STEPS if form.get("past", True) else PROMPTS
    outputs = ["y", "present_key", "present_value"]
    if "qk_output" in attributes:
        shapes, outputs = [(1, [6, 6]), (1, [1]), (3, [8])], [*outputs, "scores"]
    runs = [inputs_of(form, *shape) for shape in shapes]
    require_as_onnx_runtime(device, "GroupQueryAttention", runs, outputs, ["cos", "sin"], within_lengths, **attributes)
