"""The `com.microsoft` operators that the random graphs leave out, but for attention, beside ONNX Runtime."""

import numpy as np
import pytest
from onnx_contrib import forms, require_as_onnx_runtime
from onnx_graphs import floats

SHAPES = [(2, 5), (1, 1), (3, 2)]  # Of the batch and the sequence.


@pytest.mark.parametrize(
    **forms(
        bert={"segments": True, "mask": True},
        distilbert={"mask": True},
        no_mask={"segments": True},
        positions={"positions": "each"},
        shared_positions={"positions": "shared", "segments": True},
        with_sum={"segments": True, "mask": True, "outputs": ["y", "mask_index", "sum"]},
        sum_alone={"positions": "each", "outputs": ["y", "", "sum"], "attributes": {"mask_index_type": 0}},
        output_alone={"outputs": ["y"], "attributes": {"mask_index_type": 0}},
        epsilon={"attributes": {"epsilon": 0.5}},
    )
)
def test_embed_layer_normalization(form, device):
    def inputs(batch, length):
        def ids(count, rows=batch):
            return np.random.default_rng(count).integers(count, size=(rows, length), dtype="i4")

        has_segments = form.get("segments")
        lengths = np.maximum(1, length - np.arange(batch))
        return {
            "ids": ids(11),
            "segment_ids": ids(2) if has_segments else None,
            "words": floats(11, 6, seed=0),
            "places": floats(7, 6, seed=1),
            "segments": floats(2, 6, seed=2) if has_segments else None,
            "gamma": floats(6, seed=3),
            "beta": floats(6, seed=4),
            "mask": (np.arange(length) < lengths[:, None]).astype("i4") if form.get("mask") else None,
            "position_ids": {"each": ids(7), "shared": ids(7, rows=1)}.get(form.get("positions")),
        }

    runs, outputs = [inputs(*shape) for shape in SHAPES], form.get("outputs", ["y", "mask_index"])
    constants = ["words", "places", "segments", "gamma", "beta"]
    require_as_onnx_runtime(device, "EmbedLayerNormalization", runs, outputs, constants, **form.get("attributes", {}))


@pytest.mark.parametrize("interleaved", [0, 1], ids=["halves", "interleaved"])
@pytest.mark.parametrize(
    **forms(
        flat={},
        flat_with_heads={"attributes": {"num_heads": 3}},
        by_head={"by_head": True},
        offset={"offset": True},
        offset_by_head={"offset": True, "by_head": True},
        partial={"attributes": {"num_heads": 3, "rotary_embedding_dim": 4}},
        partial_by_head={"by_head": True, "attributes": {"num_heads": 3, "rotary_embedding_dim": 4}},
        float16={"dtype": "f2"},
    )
)
def test_rotary_embedding(form, interleaved, device):
    attributes, dtype = form.get("attributes", {}), form.get("dtype", "f4")
    half = attributes.get("rotary_embedding_dim", 8) // 2

    def inputs(batch, length):
        positions = np.random.default_rng(0).integers(9, size=(batch, length))
        return {
            "x": floats(*((batch, 3, length, 8) if form.get("by_head") else (batch, length, 24)), seed=0, dtype=dtype),
            "positions": np.array([batch]) if form.get("offset") else positions,
            "cos": floats(9, half, seed=1, dtype=dtype),
            "sin": floats(9, half, seed=2, dtype=dtype),
        }

    runs = [inputs(*shape) for shape in SHAPES]
    require_as_onnx_runtime(
        device, "RotaryEmbedding", runs, ["y"], ["cos", "sin"], interleaved=interleaved, **attributes
    )


@pytest.mark.parametrize(
    **forms(
        ThresholdedRelu={"activation": "ThresholdedRelu", "activation_alpha": 0.3},
        ScaledTanh={"activation": "ScaledTanh", "activation_alpha": 1.5, "activation_beta": 0.5},
        ParametricSoftplus={"activation": "ParametricSoftplus", "activation_alpha": 1.5, "activation_beta": 0.5},
    )
)
def test_fused_gemm_with_a_rare_activation(form, device):
    """The products are multiples of 1/16, so none is on the threshold."""
    b = np.round(4 * floats(5, 4, seed=1)) / 4
    runs = [{"a": np.round(4 * floats(rows, 5, seed=0)) / 4, "b": b} for rows in (3, 1)]
    require_as_onnx_runtime(device, "FusedGemm", runs, ["y"], ["b"], **form)
