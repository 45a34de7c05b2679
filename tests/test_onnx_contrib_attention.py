"""Attention and MultiHeadAttention of `com.microsoft`, beside ONNX Runtime."""

import numpy as np
import pytest
from onnx_contrib import forms, require_as_onnx_runtime
from onnx_graphs import floats

HEADS, SIZE = 3, 4
WIDTH = HEADS * SIZE
SHAPES = [(2, 4, 3), (1, 1, 5), (3, 2, 0)]  # The batch, the new tokens and the past ones.


def mask_of(kind, batch, queries, keys):
    """Every query keeps a key, unless the kind is "empty row"."""
    ends = np.maximum(1, keys - np.arange(batch) - 1)
    holes = floats(batch, queries, keys, seed=9) > -0.3
    holes[..., 0] = True
    masks = {
        "lengths": ends,
        "ends and starts": np.concatenate([ends, ends // 2]),
        "keys": holes[:, 0],
        "empty row": holes[:, 0] & (np.arange(batch) > 0)[:, None],
        "queries and keys": holes,
        "one column": np.ones((batch, 1)),
    }
    return masks[kind].astype("i4") if kind else None


def scores_bias(kind, batch, queries, keys):
    leading = {"full": (batch, HEADS), "each head": (1, HEADS), "each item": (batch, 1), "shared": (1, 1)}
    return floats(*leading[kind], queries, keys, seed=8) if kind else None


# A masked score has the filter value added, which at -10000 would round the scores of an empty row to three digits.
SHARED_FORMS = {
    "plain": {},
    "scale": {"attributes": {"scale": 0.9}},
    "unidirectional": {"attributes": {"unidirectional": 1}},
    "lengths": {"mask": "lengths"},
    "key_mask": {"mask": "keys"},
    "full_mask": {"mask": "queries and keys"},
    "weak_filter": {"mask": "keys", "attributes": {"mask_filter_value": -1.5}},
    "empty_row": {"mask": "empty row", "attributes": {"mask_filter_value": -8.0}},
    "unidirectional_mask": {"mask": "keys", "attributes": {"unidirectional": 1}},
    "scores_bias": {"scores": "full"},
    "scores_bias_by_head": {"scores": "each head", "mask": "lengths"},
    "scores_bias_by_item": {"scores": "each item"},
    "shared_scores_bias": {"scores": "shared", "attributes": {"unidirectional": 1}},
    "narrow_values": {"v_size": 2},
    "past": {"past": True},
    "past_unidirectional": {"past": True, "attributes": {"unidirectional": 1}},
    "past_and_mask": {"past": True, "mask": "keys", "attributes": {"unidirectional": 1}},
    "past_and_lengths": {"past": True, "mask": "lengths"},
    "present_alone": {"present": True},
}


@pytest.mark.parametrize(
    **forms(
        **SHARED_FORMS,
        ends_and_starts={"mask": "ends and starts"},
        one_column={"mask": "one column"},
        computed_weights={"constants": []},
    )
)
def test_attention(form, device):
    widths = [WIDTH, WIDTH, HEADS * form.get("v_size", SIZE)]
    attributes = form.get("attributes", {}) | ({"qkv_hidden_sizes": widths} if "v_size" in form else {})

    def inputs(batch, length, past):
        total = length + past * form.get("past", False)
        return {
            "x": floats(batch, length, 7, seed=0),
            "weights": floats(7, sum(widths), seed=1),
            "bias": floats(sum(widths), seed=2),  # ONNX Runtime crashes without one.
            "mask": mask_of(form.get("mask"), batch, length, total),
            "past": floats(2, batch, HEADS, past, SIZE, seed=3) if form.get("past") else None,
            "scores_bias": scores_bias(form.get("scores"), batch, length, total),
        }

    outputs = ["y", "present"] if form.get("past") or form.get("present") else ["y"]
    runs, constants = [inputs(*shape) for shape in SHAPES], form.get("constants", ["weights", "bias"])
    require_as_onnx_runtime(device, "Attention", runs, outputs, constants, num_heads=HEADS, **attributes)


@pytest.mark.parametrize(
    **forms(
        **SHARED_FORMS,
        no_bias={"bias": False},
        cross={"keys": 6},
        cross_with_mask={"keys": 6, "mask": "keys"},
        cross_by_head={"keys": 6, "by_head": True, "bias": False},
        cross_by_head_with_bias={"keys": 6, "by_head": True},
        past_and_scores_bias={"past": True, "scores": "each head"},
        scores={"past": True, "outputs": ["scores"]},
        cross_scores={"keys": 6, "by_head": True, "bias": False, "outputs": ["", "", "scores"]},
    )
)
def test_multi_head_attention(form, device):
    v_size = form.get("v_size", SIZE)

    def inputs(batch, length, past):
        keys = form.get("keys", length)
        total = keys + past * form.get("past", False)

        def operand(size, seed):
            shape = (batch, HEADS, keys, size) if form.get("by_head") else (batch, keys, HEADS * size)
            return floats(*shape, seed=seed)

        return {
            "query": 2 * floats(batch, length, WIDTH, seed=0),
            "key": operand(SIZE, 1),
            "value": operand(v_size, 2),
            "bias": floats(2 * WIDTH + HEADS * v_size, seed=3) if form.get("bias", True) else None,
            "mask": mask_of(form.get("mask"), batch, length, total),
            "scores_bias": scores_bias(form.get("scores"), batch, length, total),
            "past_key": floats(batch, HEADS, past, SIZE, seed=4) if form.get("past") else None,
            "past_value": floats(batch, HEADS, past, SIZE, seed=5) if form.get("past") else None,
        }

    presents = ["present_key", "present_value"] if form.get("past") or form.get("present") else []
    runs, outputs = [inputs(*shape) for shape in SHAPES], ["y", *presents, *form.get("outputs", [])]
    attributes = form.get("attributes", {})
    require_as_onnx_runtime(device, "MultiHeadAttention", runs, outputs, ["bias"], num_heads=HEADS, **attributes)


@pytest.mark.parametrize("beams", [1, 2])
def test_multi_head_attention_with_a_cache_of_fixed_size(beams, device):
    """As Whisper's decoder has it in a beam search: each past place names the beam whose cache holds it."""
    batch, room = 2, 6

    def inputs(past):
        rows = batch * beams
        return {
            **{name: floats(rows, 1, WIDTH, seed=seed) for seed, name in enumerate(["query", "key", "value"])},
            **dict.fromkeys(["bias", "mask", "scores_bias"]),
            "past_key": floats(rows, HEADS, room, SIZE, seed=4),
            "past_value": floats(rows, HEADS, room, SIZE, seed=5),
            "past_length": np.array([past], "i4"),
            "sources": np.random.default_rng(past).integers(beams, size=(batch, beams, room), dtype="i4"),
        }

    def filled(name, x, inputs):
        return x if name == "y" else x[:, :, : inputs["past_length"][0] + 1]

    runs, outputs = [inputs(past) for past in (3, 1, 5)], ["y", "present_key", "present_value"]
    require_as_onnx_runtime(device, "MultiHeadAttention", runs, outputs, defined=filled, num_heads=HEADS)
