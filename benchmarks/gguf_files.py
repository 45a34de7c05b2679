"""Llama-shaped decoders with seeded weights, as GGUF files for llama-bench."""

import importlib
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

BLOCK = 1_000_003  # A prime, so that no two rows of a matrix are the same.


class Shape(NamedTuple):
    layers: int
    width: int
    heads: int
    key_heads: int
    inner: int
    vocabulary: int

    def __str__(self) -> str:
        return ",".join(map(str, self))

    def tensors(self) -> Iterator[tuple[str, tuple[int, ...]]]:
        """There is no output matrix, so llama.cpp ties it to the embedding."""
        width, keys = self.width, self.width // self.heads * self.key_heads
        yield "token_embd", (self.vocabulary, width)
        yield "output_norm", (width,)
        rows = {"attn_q": width, "attn_k": keys, "attn_v": keys, "attn_output": width}
        rows |= {"ffn_gate": self.inner, "ffn_up": self.inner}
        for layer in range(self.layers):
            yield from ((f"blk.{layer}.{name}", (width,)) for name in ("attn_norm", "ffn_norm"))
            yield from ((f"blk.{layer}.{name}", (count, width)) for name, count in rows.items())
            yield f"blk.{layer}.ffn_down", (width, self.inner)


def random_bits(size: int, dtype: str) -> Any:
    """One block of normal values, repeated, as 16-bit patterns."""
    block = np.random.default_rng(0).standard_normal(BLOCK, np.float32) * np.float32(0.02)
    bits = block.astype(np.float16).view(np.uint16) if dtype == "float16" else block.view(np.uint32) >> 16
    return np.resize(bits.astype(np.uint16), size)


def fetch(shape: Shape, dtype: str, cache: Path) -> Path:
    """Writes the file, unless `cache` has it."""
    path = cache / f"llama-{'-'.join(map(str, shape))}-{dtype}.gguf"
    if path.exists():
        return path
    cache.mkdir(parents=True, exist_ok=True)
    gguf = importlib.import_module("gguf")
    kind = "F16" if dtype == "float16" else "BF16"
    partial = path.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, "llama")
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{kind}"])
    writer.add_block_count(shape.layers)
    writer.add_context_length(8192)
    writer.add_embedding_length(shape.width)
    writer.add_feed_forward_length(shape.inner)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.key_heads)
    writer.add_rope_dimension_count(shape.width // shape.heads)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(shape.vocabulary)
    writer.add_tokenizer_model("none")
    tensors = dict(shape.tensors())
    pool = random_bits(max(map(math.prod, tensors.values())) + len(tensors), dtype)
    for start, (name, extents) in enumerate(tensors.items()):
        if len(extents) == 1:
            writer.add_tensor(f"{name}.weight", np.ones(extents, np.float32))
        else:
            matrix = pool[start : start + math.prod(extents)].reshape(extents)
            writer.add_tensor(f"{name}.weight", matrix, raw_dtype=gguf.GGMLQuantizationType[kind])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return partial.rename(path)
