"""examples/generate, with tiny seeded models beside NumPy, and with SmolLM2."""

import json
import re

import numpy as np
import pytest
from conftest import online, succeed
from generate_support import (
    ARCHITECTURES,
    PROGRAM,
    TINY,
    attempt,
    byte_tokenizer,
    draw_weights,
    forward,
    generate,
    ids,
    smollm,
    write_json,
    write_model,
)

pytestmark = pytest.mark.skipif(not PROGRAM.exists(), reason="examples/generate needs PCRE2 and utf8proc")
PROMPT = "A tenon fits its mortise, and holds."


@pytest.fixture
def tiny(tmp_path):
    write_model(tmp_path, TINY)
    return tmp_path


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_logits_are_those_of_numpy(name, device, tmp_path):
    config = ARCHITECTURES[name]
    weights = write_model(tmp_path, config, shards=3 if name == "untied" else 1)
    options = ["--raw", "-n", 12, "--backend", device]
    prompt, answer = ids(tmp_path, PROMPT, *options, "--logits", tmp_path / "logits.npy")
    assert prompt == list(PROMPT.encode())
    expected = forward(config, weights, prompt + answer)[len(prompt) - 1 : -1]
    np.testing.assert_allclose(np.load(tmp_path / "logits.npy"), expected, atol=1e-4)
    assert answer == expected.argmax(-1).tolist()
    # Without --logits, a device runs a step ahead of the host.
    assert ids(tmp_path, PROMPT, *options) == [prompt, answer]


@pytest.mark.parametrize("chunk", [1, 7, 12])
def test_a_prompt_may_go_in_chunks(chunk, device, tiny):
    options = ["--raw", "-n", 3, "--backend", device, "--chunk", chunk, "--logits", tiny / "logits.npy"]
    prompt, answer = ids(tiny, PROMPT, *options)
    expected = forward(TINY, draw_weights(TINY), prompt + answer)[-4:-1]
    np.testing.assert_allclose(np.load(tiny / "logits.npy"), expected, atol=1e-4)


@pytest.mark.parametrize(("dtype", "epsilon"), [("float16", 2**-10), ("bfloat16", 2**-7)])
def test_sixteen_bits_come_near(dtype, epsilon, device, tiny):
    options = ["--raw", "-n", 8, "--backend", device, "--dtype", dtype, "--logits", tiny / "logits.npy"]
    prompt, answer = ids(tiny, PROMPT, *options)
    expected = forward(TINY, draw_weights(TINY), prompt + answer)[-9:-1]
    error = np.linalg.norm(np.load(tiny / "logits.npy") - expected) / np.linalg.norm(expected)
    assert epsilon / 10 < error < epsilon * 5


def test_a_seed_repeats_the_sampling(device, tiny):
    options = ["--raw", "-n", 20, "--backend", device, "--temperature", 1]
    first, again, other = (ids(tiny, PROMPT, *options, "--seed", seed) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("option", ["--top-k", "--top-p"])
def test_sampling_keeps_to_the_likeliest(option, tiny):
    limit = {"--top-k": 3, "--top-p": 0.3}[option]
    prompt, answer = ids(tiny, PROMPT, "--raw", "-n", 60, "--temperature", 1, "--seed", 0, option, limit)
    shares = np.exp(forward(TINY, draw_weights(TINY), prompt + answer)[-61:-1])
    is_likelier = shares > shares[np.arange(60), answer][:, None]
    passed_over = is_likelier.sum(-1) if option == "--top-k" else (shares * is_likelier).sum(-1) / shares.sum(-1)
    assert limit / 2 < passed_over.max() < limit


def test_only_whole_characters_are_written(tiny):
    options = ["--raw", "-n", 3000, "--temperature", 50, "--seed", 0]
    expected = bytes(ids(tiny, PROMPT, *options)[1]).decode(errors="replace")
    assert {2, 3} <= {len(character.encode()) for character in expected.replace("\ufffd", "")}
    assert generate(tiny, PROMPT, *options) == expected + "\n"


def test_it_stops_at_an_end_token_or_a_full_context(device, tiny):
    options = ["--raw", "-n", 12, "--temperature", 2, "--seed", 0, "--backend", device]
    prompt, answer = ids(tiny, PROMPT, *options)
    write_json(tiny / "config.json", TINY | {"max_position_embeddings": len(prompt) + 9})
    assert ids(tiny, PROMPT, *options)[1] == answer[:9]
    assert b"the context is full" in attempt(tiny, PROMPT, *options).stderr
    write_json(tiny / "generation_config.json", {"eos_token_id": [answer[7], answer[5]]})
    assert ids(tiny, PROMPT, *options)[1] == answer[:6]


def refusal(folder, prompt=PROMPT, options=("--raw",)):
    result = attempt(folder, prompt, *options)
    assert (result.returncode, result.stdout) == (1, b"")
    return result.stderr.decode()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"model_type": "gpt2"}, "config.json: the model_type is gpt2"),
        (
            {"max_position_embeddings": 30},
            "the prompt has 36 tokens, which leaves no room in the model's context of 30",
        ),
        ({"rope_scaling": {"type": "yarn"}}, "the rope_type yarn is not supported"),
        ({"quantization_config": {}}, "quantization_config is not supported"),
        ({"use_sliding_window": True}, "use_sliding_window is not supported"),
        ({"hidden_act": "gelu"}, "the hidden_act gelu is not supported"),
        ({"hidden_size": None}, "hidden_size is missing"),
        ({"hidden_size": "wide"}, "config.json: hidden_size: "),
        ({"num_attention_heads": 0}, "num_attention_heads cannot be 0"),
        ({"num_key_value_heads": 3}, "a multiple of num_key_value_heads"),
        ({"intermediate_size": 64}, "gate_proj.weight has the shape"),
        ({"tie_word_embeddings": False}, "lm_head.weight"),
        ({"vocab_size": 100}, "gives the token 116, and the vocab_size is 100"),
    ],
)
def test_a_config_that_does_not_suit_is_named(change, words, tiny):
    write_json(tiny / "config.json", TINY | change)
    assert words in refusal(tiny)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"model": {"type": "Unigram"}}, "the model Unigram is not supported"),
        ({"model": {"type": "BPE", "byte_fallback": True}}, "byte_fallback"),
        ({"model": byte_tokenizer()["model"] | {"merges": ["a b"]}}, 'the merge "a b" needs a token'),
        ({"normalizer": {"type": "NFKC"}}, "the normalizer NFKC is not supported"),
        ({"pre_tokenizer": {"type": "Metaspace"}}, "the pre-tokenizer Metaspace is not supported"),
        ({"pre_tokenizer": None}, "not byte-level"),
        ({"pre_tokenizer": {"type": "Split", "behavior": "Isolated", "pattern": {"Regex": "("}}}, "cannot compile"),
        ({"added_tokens": [{"id": 0, "content": "<mask>", "lstrip": True}]}, "lstrip, on the added token <mask>"),
    ],
)
def test_a_tokenizer_that_does_not_suit_is_named(change, words, tiny):
    write_json(tiny / "tokenizer.json", byte_tokenizer() | change)
    assert re.search(f"tokenizer.json: .*{re.escape(words)}", refusal(tiny))


@pytest.mark.parametrize(
    "name", ["config.json", "tokenizer.json", "model.safetensors", "model-00002-of-00002.safetensors"]
)
def test_a_damaged_or_missing_file_is_named(name, tmp_path):
    write_model(tmp_path, TINY, shards=2 if "-of-" in name else 1)
    file = tmp_path / name
    file.write_bytes(file.read_bytes()[:-20])
    assert name in refusal(tmp_path)
    file.unlink()
    assert name in refusal(tmp_path)


def test_other_errors_name_their_cause(tiny):
    assert "the prompt is not valid UTF-8, at byte 3" in refusal(tiny, b"caf\xe9 noir")
    assert "the system message is not valid UTF-8" in refusal(tiny, options=["--system", "\udcff"])
    assert "the prompt has no tokens" in refusal(tiny, "")
    assert "neither ChatML nor Llama 3's; pass --raw" in refusal(tiny, options=[])
    assert "absent is not a folder" in refusal(tiny / "absent")
    write_model(tiny, TINY, draw_weights(TINY) | {"model.norm.weight": np.full(48, 6e4, "f4")})
    assert "float16 has overflowed" in refusal(tiny, options=["--raw", "--dtype", "float16"])
    write_model(tiny, TINY, draw_weights(TINY) | {"model.norm.weight": np.ones(48, "i1")})
    assert "the dtype int8 of model.norm.weight" in refusal(tiny)


@online
@pytest.mark.parametrize("device", ["cpu", "cuda", "vulkan"], indirect=True)
def test_smollm2_answers_a_question(device):
    result = attempt(smollm(), "What is the capital of France?", "--backend", device)
    assert result.stdout.startswith(b"The capital of France is Paris."), result.stderr
    assert re.search(rb"Prompt: 37 tokens, [\d.]+ tokens/s\nDecoding: \d+ tokens, [\d.]+ tokens/s\n", result.stderr)


def test_the_benchmark_prints_its_times(device):
    options = ["--shape", "2,32,4,2,48,100", "--prompt", 5, "--depth", 9, "--tokens", 3, "--repeats", 2]
    times = json.loads(succeed("benchmarks/decode", *options, "--device", device))
    assert [len(times.pop(key)) for key in ("prompt_seconds", "token_seconds")] == [2, 2]
    assert 0 <= times.pop("cache_megabytes") + times.pop("idle_megabytes") <= times["peak_megabytes"]
    assert sorted(times) == ["first_prompt_seconds", "first_token_seconds", "peak_megabytes"]
    assert times["first_prompt_seconds"] > 0
