"""Llama-shaped decoders with seeded weights, as GGUF files for llama-bench."""

import importlib
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

BLOCK = 1_000_003  # A prime, so that no two rows of a matrix are the same.

# Of each quantised type: where a block's float16 scales are, and values for them. Its other bytes may be anything.
SCALES: dict[str, Any] = {"Q4_0": (0, 4e-3), "Q8_0": (0, 3e-4), "Q4_K": (0, 7e-5, 5.25e-4), "Q6_K": (208, 1.5e-5)}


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


def random_blocks(size: int, kind: str) -> Any:
    """The bytes of so many quantised values or more, as blocks. They are about as large as `random_bits`'s."""
    gguf = importlib.import_module("gguf")
    values, length = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[kind]]
    blocks = np.random.default_rng(0).integers(0, 256, (BLOCK // values, length), np.uint8)
    if kind == "Q4_0":  # Without the code for -8 the weights have a mean of 0, and a deep model stays within float16.
        blocks |= np.where(blocks & 15, 0, 8).astype(np.uint8) | np.where(blocks >> 4, 0, 128).astype(np.uint8)
    at, *scales = SCALES[kind]
    blocks[:, at : at + 2 * len(scales)] = np.array(scales, np.float16).view(np.uint8)
    return np.resize(blocks, (-(-size // values), length))


def matrix_of(extents: tuple[int, ...], kind: str, start: int, pool: Any) -> Any:
    if kind not in SCALES:
        return pool[start : start + math.prod(extents)].reshape(extents)
    values = 256 if kind.endswith("_K") else 32
    return pool[start : start + math.prod(extents) // values].reshape(extents[0], -1)


def fetch(shape: Shape, dtype: str, cache: Path) -> Path:
    """Writes the file, unless `cache` has it."""
    path = cache / f"llama-{'-'.join(map(str, shape))}-{dtype}.gguf"
    if path.exists():
        return path
    cache.mkdir(parents=True, exist_ok=True)
    gguf = importlib.import_module("gguf")
    kind = {"float16": "F16", "bfloat16": "BF16"}.get(dtype, dtype)
    # As llama-quantize has an embedding that is the last layer too.
    embedding = kind if kind not in SCALES else "Q8_0" if shape.width % 256 else "Q6_K"
    partial = path.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, "llama")
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{kind}{'_S' * kind.endswith('_K')}"])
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
    most = max(map(math.prod, tensors.values())) + 256 * len(tensors)
    pools = {
        each: random_blocks(most, each) if each in SCALES else random_bits(most, dtype) for each in {kind, embedding}
    }
    for start, (name, extents) in enumerate(tensors.items()):
        if len(extents) == 1:
            writer.add_tensor(f"{name}.weight", np.ones(extents, np.float32))
        else:
            stored = embedding if name == "token_embd" else kind
            matrix = matrix_of(extents, stored, start, pools[stored])
            writer.add_tensor(f"{name}.weight", matrix, raw_dtype=gguf.GGMLQuantizationType[stored])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return partial.rename(path)
