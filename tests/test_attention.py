"""The transformer ops beside NumPy."""

import numpy as np
import pytest
import tenon
from accuracy import require_close

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.normal(size=shape).astype("f4")


def attention(q, k, v, mask=None, causal=False, scale=None, lengths=None, window=None, soft_cap=0):
    k, v = (np.repeat(x, q.shape[1] // x.shape[1], 1).astype("f8") for x in (k, v))
    scores = q @ k.swapaxes(2, 3) * (scale or q.shape[3] ** -0.5)
    if soft_cap:
        scores = soft_cap * np.tanh(scores / soft_cap)
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    ends = np.reshape(k.shape[2] if lengths is None else lengths, (-1, 1, 1, 1))
    places, positions = np.arange(k.shape[2]), ends - q.shape[2] + np.arange(q.shape[2])[:, None]
    is_seen = (places <= positions if causal else places < ends) & (positions - places < (window or np.inf))
    weights = np.where(is_seen, np.exp(scores), 0)
    return weights @ v / np.maximum(weights.sum(3, keepdims=True), 1e-300)


@pytest.mark.parametrize("queries", [1, 33])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"causal": True, "scale": 0.3},
        {"causal": True, "lengths": np.array([20, 41]), "window": 7},
        {"mask": normal(2, 1, 1, 50) > 0, "window": 9},
        {"mask": normal(6, 1, 50), "soft_cap": 0.7},
    ],
)
def test_attention(device, queries, options):
    heads = normal(2, 6, queries, 16), normal(2, 2, 50, 16), normal(2, 2, 50, 8)
    given = {name: tenon.asarray(x, device=device) if isinstance(x, np.ndarray) else x for name, x in options.items()}
    actual = tenon.attention(*(tenon.asarray(x, device=device) for x in heads), **given)
    require_close(np.asarray(actual), attention(*heads, **options), 1e-5)


@pytest.mark.parametrize("interleaved", [False, True])
def test_rotary_embedding_multiplies_complex_numbers(device, interleaved):
    x, angles = normal(2, 3, 5, 8), normal(2, 5, 4)
    parts = (np.s_[..., ::2], np.s_[..., 1::2]) if interleaved else (np.s_[..., :4], np.s_[..., 4:])
    expected = (x[parts[0]] + 1j * x[parts[1]]) * np.exp(1j * angles[:, None])
    operands = (tenon.asarray(each, device=device) for each in (x, np.cos(angles), np.sin(angles)))
    actual = np.asarray(tenon.rotary_embedding(*operands, interleaved=interleaved))
    require_close(actual[parts[0]], expected.real, 1e-6)
    require_close(actual[parts[1]], expected.imag, 1e-6)


def test_a_length_past_int64_is_past_the_keys(device):
    heads = normal(1, 2, 3, 8), normal(1, 2, 5, 8), normal(1, 2, 5, 8)
    lengths = tenon.asarray(np.array([2**63], np.uint64), device=device)
    actual = tenon.attention(*(tenon.asarray(x, device=device) for x in heads), lengths=lengths)
    require_close(np.asarray(actual), attention(*heads), 1e-5)


@pytest.mark.parametrize(("dtype", "fill"), [("f2", -65504), ("f4", -1e9), ("f8", -1e9)])
def test_a_compiled_row_that_is_all_filled_gives_the_mean_of_the_values(device, dtype, fill):
    heads = [2 * normal(1, 2, 20, 16).astype(dtype) for _ in range(3)]
    is_seen = np.tri(20, k=-1, dtype=bool)  # The first query sees no key.
    layer = tenon.compile(lambda q, k, v, seen: tenon.softmax(tenon.where(seen, q @ k.mT * 0.25, fill), axis=-1) @ v)
    expected = attention(*heads, mask=is_seen)
    expected[:, :, 0] = heads[2].astype("f8").mean(2)
    for _ in range(2):
        actual = layer(*(tenon.asarray(x, device=device) for x in (*heads, is_seen)))
        require_close(np.asarray(actual, "f8"), expected, 3e-2 if dtype == "f2" else 1e-4)
