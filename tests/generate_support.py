"""Runs examples/generate, and makes tiny model folders for it, with a NumPy forward pass to check them against."""

import functools
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import safetensors.numpy
from conftest import BUILD, ROOT, succeed

PROGRAM = BUILD / "examples" / "generate"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
TINY = {
    "model_type": "llama",
    "num_hidden_layers": 2,
    "hidden_size": 48,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "intermediate_size": 80,
    "vocab_size": 256,
    "max_position_embeddings": 2**30,  # A cache of this size would not fit in memory.
    "rms_norm_eps": 1e-2,
    "rope_theta": 500.0,
    "tie_word_embeddings": True,
}


def attempt(folder, prompt, *options):
    """The prompt, of text or bytes, goes to standard input. The output is left as bytes."""
    command = [PROGRAM, "--model", folder, *map(str, options), "-"]
    return subprocess.run(command, input=prompt.encode() if isinstance(prompt, str) else prompt, capture_output=True)


def generate(folder, prompt, *options):
    result = attempt(folder, prompt, *options)
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout.decode()


def ids(folder, prompt, *options):
    """The prompt's tokens and, unless there are none, the generated ones."""
    return [[int(word) for word in line.split()] for line in generate(folder, prompt, "--ids", *options).splitlines()]


def write_json(path, value):
    Path(path).write_text(json.dumps(value))


def byte_tokenizer():
    """Token n is byte n."""
    visible = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    others = [byte for byte in range(256) if byte not in visible]
    vocabulary = {chr(byte): byte for byte in visible} | {chr(256 + i): byte for i, byte in enumerate(others)}
    return {
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False},
        "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
    }


def head_width(config):
    return config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]


def draw_weights(config):
    random = np.random.default_rng(0)
    width, inner = config["hidden_size"], config["intermediate_size"]
    queries, keys = (config[f"num_{kind}_heads"] * head_width(config) for kind in ("attention", "key_value"))
    weights = {}

    def norm(name):
        weights[f"{name}.weight"] = random.uniform(0.5, 1.5, width)

    def projection(name, outputs, inputs, has_bias=False):
        weights[f"{name}.weight"] = random.normal(0, 1.5 / np.sqrt(inputs), (outputs, inputs))
        if has_bias:
            weights[f"{name}.bias"] = random.normal(0, 0.3, outputs)

    projection("model.embed_tokens", config["vocab_size"], width)
    for layer in (f"model.layers.{i}" for i in range(config["num_hidden_layers"])):
        norm(f"{layer}.input_layernorm")
        norm(f"{layer}.post_attention_layernorm")
        for name, outputs in [("q", queries), ("k", keys), ("v", keys)]:
            has_bias = config["model_type"] == "qwen2" or config.get("attention_bias")
            projection(f"{layer}.self_attn.{name}_proj", outputs, width, has_bias)
        projection(f"{layer}.self_attn.o_proj", width, queries, config.get("attention_bias"))
        for name, shape in [("gate", (inner, width)), ("up", (inner, width)), ("down", (width, inner))]:
            projection(f"{layer}.mlp.{name}_proj", *shape, config.get("mlp_bias"))
    norm("model.norm")
    if not config["tie_word_embeddings"]:
        projection("lm_head", config["vocab_size"], width)
    return {name: value.astype("f4") for name, value in weights.items()}


def write_model(folder, config, weights=None, shards=1):
    weights = weights or draw_weights(config)
    write_json(folder / "config.json", config)
    write_json(folder / "tokenizer.json", byte_tokenizer())
    if shards == 1:
        safetensors.numpy.save_file(weights, folder / "model.safetensors", {"format": "pt"})
        return weights
    files = {name: f"model-{i % shards + 1:05}-of-{shards:05}.safetensors" for i, name in enumerate(weights)}
    for file in set(files.values()):
        safetensors.numpy.save_file({name: weights[name] for name in files if files[name] == file}, folder / file)
    write_json(folder / "model.safetensors.index.json", {"metadata": {}, "weight_map": files})
    return weights


def frequencies(config):
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    plain = rope.get("rope_theta", config.get("rope_theta")) ** -np.linspace(0, 1, head_width(config) // 2, False)
    if rope.get("rope_type") != "llama3":
        return plain
    context, low, high = rope["original_max_position_embeddings"], rope["low_freq_factor"], rope["high_freq_factor"]
    wavelengths = 2 * np.pi / plain
    share = (context / wavelengths - low) / (high - low)
    slowed = plain / rope["factor"]
    bands = [wavelengths < context / high, wavelengths > context / low]
    return np.select(bands, [plain, slowed], share * plain + (1 - share) * slowed)


def forward(config, weights, tokens):
    """The logits at every position, in float64 and with no cache."""
    count = len(tokens)
    turns = np.exp(1j * np.outer(np.arange(count), frequencies(config)))

    def norm(x, name):
        return x / np.sqrt(np.mean(x * x, -1, keepdims=True) + config["rms_norm_eps"]) * weights[f"{name}.weight"]

    def project(x, name):
        return x @ weights[f"{name}.weight"].T + weights.get(f"{name}.bias", 0)

    def heads(x):
        x = x.reshape(count, -1, head_width(config)).swapaxes(0, 1)
        return x.repeat(config["num_attention_heads"] // len(x), 0)

    def rotate(x):
        real, imaginary = np.split(x, 2, -1)
        return (real + 1j * imaginary) * turns

    x = weights["model.embed_tokens.weight"][tokens].astype("f8")
    for layer in (f"model.layers.{i}" for i in range(config["num_hidden_layers"])):
        h = norm(x, f"{layer}.input_layernorm")
        q, k, v = (heads(project(h, f"{layer}.self_attn.{name}_proj")) for name in "qkv")
        scores = (rotate(q) @ rotate(k).conj().swapaxes(1, 2)).real / np.sqrt(head_width(config))
        shares = np.tril(np.exp(scores))
        attended = shares / shares.sum(-1, keepdims=True) @ v
        x = x + project(attended.swapaxes(0, 1).reshape(count, -1), f"{layer}.self_attn.o_proj")
        h = norm(x, f"{layer}.post_attention_layernorm")
        gate = project(h, f"{layer}.mlp.gate_proj")
        x = x + project(gate / (1 + np.exp(-gate)) * project(h, f"{layer}.mlp.up_proj"), f"{layer}.mlp.down_proj")
    return project(norm(x, "model.norm"), "model.embed_tokens" if config["tie_word_embeddings"] else "lm_head")


LLAMA3_ROPE = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
ARCHITECTURES = {
    "llama3": TINY | {"rope_scaling": LLAMA3_ROPE, "head_dim": 16},
    "qwen2": TINY | {"model_type": "qwen2", "num_key_value_heads": 1},
    "untied": TINY | {"tie_word_embeddings": False, "num_key_value_heads": 4, "attention_bias": True, "mlp_bias": True},
    "transformers5": TINY | {"rope_theta": None, "rope_parameters": LLAMA3_ROPE | {"rope_theta": 100.0}},
}


@functools.cache
def smollm():
    return succeed(sys.executable, ROOT / "tools" / "fetch_language_model.py").strip()
