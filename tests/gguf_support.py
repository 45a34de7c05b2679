"""Writes GGUF files with the `gguf` package, for the tests and the fuzzer."""

import gguf
import numpy as np

Type = gguf.GGMLQuantizationType
# Where a block's float16 scales are. Any other byte may have any value.
HALVES = {"Q4_0": [0], "Q4_1": [0, 2], "Q5_0": [0], "Q8_0": [0], "Q4_K": [0, 2], "Q5_K": [0, 2], "Q6_K": [208]}


def random_blocks(name, *shape):
    """The bytes of a tensor of that type, by rows."""
    values, size = gguf.GGML_QUANT_SIZES[Type[name]]
    random = np.random.default_rng(shape)
    blocks = random.integers(0, 256, (*shape[:-1], shape[-1] // values, size), np.uint8)
    for at in HALVES.get(name, []):
        blocks[..., at : at + 2] = random.normal(0, 1e-3, (*blocks.shape[:-1], 1)).astype("f2").view("u1")
    return blocks.reshape(*shape[:-1], blocks.shape[-2] * size)


def write_gguf(path, tensors, architecture="test", describe=lambda writer: None, **options):
    """A tensor is an array, or a type's name and its bytes."""
    writer = gguf.GGUFWriter(path, architecture, **options)
    describe(writer)
    for name, tensor in tensors.items():
        kind, data = tensor if isinstance(tensor, tuple) else (None, tensor)
        writer.add_tensor(name, data, raw_dtype=kind and Type[kind])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
