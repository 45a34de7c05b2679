"""examples/generate on GGUF files, and on weights that it quantises as they load."""

import json
from pathlib import Path

import gguf
import numpy as np
import pytest
from conftest import online
from generate_support import (
    ARCHITECTURES,
    PROGRAM,
    SMOLLM,
    attempt,
    byte_tokenizer,
    draw_weights,
    forward,
    frequencies,
    generate,
    head_width,
    ids,
    write_model,
)
from gguf_support import Type, write_gguf
from huggingface_hub import hf_hub_download

pytestmark = pytest.mark.skipif(not PROGRAM.exists(), reason="examples/generate needs PCRE2 and utf8proc")
PROMPT = "Quantised weights"
WIDER = {"hidden_size": 64, "intermediate_size": 96, "max_position_embeddings": 40}


def write_as_gguf(path, config, kind="F32", vocabulary=None, describe=lambda writer: None):
    """As convert_hf_to_gguf.py would. Gives the weights' values in the file, by Hugging Face's names."""
    family, layers = config["model_type"], config["num_hidden_layers"]
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[family.upper()], layers)
    weights, tensors = draw_weights(config), {}
    for name, x in weights.items():
        stored = Type[kind if x.ndim == 2 else "F32"]
        data = gguf.quantize(x, stored)
        weights[name] = gguf.dequantize(data, stored)
        if family == "llama" and ("q_proj" in name or "k_proj" in name):
            data = data.reshape(-1, 2, head_width(config) // 2, *data.shape[1:]).swapaxes(1, 2).reshape(data.shape)
        tensors[names.get_name(name, (".weight", ".bias"))] = stored.name, data
    if config.get("rope_scaling"):
        tensors["rope_freqs.weight"] = (frequencies(config | {"rope_scaling": None}) / frequencies(config)).astype("f4")

    def add_metadata(writer):
        writer.add_block_count(layers)
        writer.add_context_length(config["max_position_embeddings"])
        writer.add_embedding_length(config["hidden_size"])
        writer.add_feed_forward_length(config["intermediate_size"])
        writer.add_head_count(config["num_attention_heads"])
        writer.add_head_count_kv(config["num_key_value_heads"])
        writer.add_key_length(head_width(config))
        writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
        writer.add_rope_freq_base(config["rope_theta"])
        tokenizer = vocabulary or {"pre": "gpt-2", "merges": ["Ā Ā"], "special": []}
        known = tokenizer.get("vocab") or byte_tokenizer()["model"]["vocab"] | {"ĀĀ": 256}
        tokens = sorted(known, key=known.get)
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(tokenizer["pre"])
        writer.add_token_list(tokens)
        writer.add_token_types([3 if token in tokenizer["special"] else 1 for token in tokens])
        writer.add_token_merges(tokenizer["merges"])
        describe(writer)

    write_gguf(path, tensors, family, add_metadata)
    return weights


def answered(model, tmp_path, *options):
    prompt, answer = ids(model, PROMPT, "--raw", "-n", 6, "--logits", tmp_path / "logits.npy", *options)
    return prompt + answer[:-1], np.load(tmp_path / "logits.npy")


def relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("name", "kind"), [("llama3", "Q4_0"), ("qwen2", "Q8_0"), ("untied", "Q4_1"), ("untied", "F16")]
)
def test_a_gguf_file_gives_the_logits_of_its_values(name, kind, device, tmp_path):
    config = ARCHITECTURES[name] | WIDER
    weights = write_as_gguf(tmp_path / "model.gguf", config, kind)
    options = "--backend", device, "--dtype", "float32"
    tokens, logits = answered(tmp_path / "model.gguf", tmp_path, *options, "--float-activations")
    np.testing.assert_allclose(logits, forward(config, weights, tokens)[-6:], atol=2e-4)
    if kind != "F16":
        tokens, logits = answered(tmp_path / "model.gguf", tmp_path, *options, "--int8-activations")
        assert 1e-3 < relative_error(logits, forward(config, weights, tokens)[-6:]) < 0.08


def test_fewer_bits_at_load_give_larger_errors(device, tmp_path):
    config = ARCHITECTURES["qwen2"] | WIDER
    weights = write_model(tmp_path, config)
    errors = []
    for bits in (8, 6, 4):
        tokens, logits = answered(tmp_path, tmp_path, "--backend", device, "--quantize", bits, "--float-activations")
        errors.append(relative_error(logits, forward(config, weights, tokens)[-6:]))
    assert 1e-3 < errors[0] < 0.05 and errors == sorted(errors) and errors[2] < 0.6


def test_the_perplexity_is_over_the_second_half_of_each_window(tmp_path):
    config = ARCHITECTURES["qwen2"] | WIDER
    weights = write_model(tmp_path, config)
    text = b"A perplexity is the exponential of the mean surprise at each token of a text, in its context."
    surprises = []
    for window in np.frombuffer(text[:80], "u1").reshape(2, 40):
        logits = forward(config, weights, window)[20:-1]
        surprises += [*np.log(np.exp(logits).sum(1)) - logits[np.arange(19), window[21:]]]
    words = generate(tmp_path, text, "--perplexity").split()
    assert float(words[1].rstrip(",")) == pytest.approx(np.exp(np.mean(surprises)), 1e-4) and words[3] == "38"
    assert b"takes 40 or more" in attempt(tmp_path, "short", "--perplexity").stderr


@online
def test_a_gguf_vocabulary_gives_the_tokens_of_its_folder(tmp_path):
    files = {name: hf_hub_download(SMOLLM, name) for name in ("config.json", "tokenizer_config.json", "tokenizer.json")}
    tokenizer, settings = (
        json.loads(Path(files[name]).read_text()) for name in ("tokenizer.json", "tokenizer_config.json")
    )
    special = [token["content"] for token in tokenizer["added_tokens"]]
    vocabulary = tokenizer["model"] | {"pre": "smollm", "special": special}
    config = ARCHITECTURES["qwen2"] | {"vocab_size": len(vocabulary["vocab"])}
    write_as_gguf(
        tmp_path / "model.gguf",
        config,
        "F16",
        vocabulary,
        lambda writer: writer.add_chat_template(settings["chat_template"]),
    )
    folder = files["config.json"].removesuffix("config.json")
    for options in ([], ["--raw"]):
        question = "Is 12345  a número?<|im_end|>\n\n It's so.", "-n", 0, *options
        assert ids(tmp_path / "model.gguf", *question) == ids(folder, *question)


@pytest.mark.parametrize(
    ("describe", "message"),
    [
        (lambda writer: writer.add_expert_count(8), "a mixture of experts is not supported"),
        (lambda writer: writer.add_rope_scaling_type(gguf.RopeScalingType.YARN), "the rope scaling yarn"),
        (lambda writer: writer.add_uint16("split.count", 2), "one part of several"),
        (lambda writer: writer.add_rope_dimension_count(4), "a part of each head"),
    ],
)
def test_what_a_gguf_file_may_not_have(describe, message, tmp_path):
    write_as_gguf(tmp_path / "model.gguf", ARCHITECTURES["qwen2"], describe=describe)
    error = attempt(tmp_path / "model.gguf", PROMPT, "--raw").stderr.decode()
    assert error.count("model.gguf") == 1 and message in error
