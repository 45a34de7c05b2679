"""GGUF files, beside the `gguf` package."""

import json
import struct

import gguf
import numpy as np
import pytest
import tenon
from conftest import run, succeed
from gguf_support import HALVES, Type, random_blocks, write_gguf


@pytest.mark.parametrize("name", HALVES)
def test_quantised_blocks_have_the_packages_values(name, device, tmp_path):
    blocks = {"matrix": random_blocks(name, 70, 512), "stack": random_blocks(name, 2, 3, 256)}
    file = tenon.TensorFile(write_gguf(tmp_path / "x.gguf", {key: (name, x) for key, x in blocks.items()}))
    assert (file.format, file.quantization("matrix")) == ("gguf", name)
    for key, x in blocks.items():
        np.testing.assert_array_equal(np.asarray(file.load(key, device=device)), gguf.dequantize(x, Type[name]))
    matrix = file.load_quantized("matrix", device=device)
    np.testing.assert_array_equal(np.asarray(matrix.dequantize()), gguf.dequantize(blocks["matrix"], Type[name]))
    assert matrix.nbytes / 96 <= 1.03 * blocks["matrix"].nbytes / 70  # Its rows are padded to a multiple of 32.
    with pytest.raises(OSError, match=rf"'stack' is {name} \[2, 3, 256\], not a quantised matrix"):
        file.load_quantized("stack")


def test_a_tensor_of_many_pieces(tmp_path):
    blocks = random_blocks("Q4_K", 2100, 4096)
    path = write_gguf(tmp_path / "x.gguf", {"x": ("Q4_K", blocks)})
    expected = gguf.dequantize(blocks, Type.Q4_K)
    np.testing.assert_array_equal(np.asarray(tenon.load(path)["x"]), expected)
    matrix = tenon.TensorFile(path.read_bytes()).load_quantized("x")
    np.testing.assert_array_equal(np.asarray(matrix.dequantize()), expected)


@pytest.mark.parametrize("alignment", [None, 8, 256])
def test_floats_and_metadata(alignment, tmp_path):
    def describe(writer):
        if alignment:
            writer.add_custom_alignment(alignment)
        writer.add_string("name", 'é "x"\n')
        writer.add_float32("epsilon", 1e-5)
        writer.add_uint64("large", 2**64 - 1)
        writer.add_int8("small", -3)
        writer.add_bool("flag", True)
        writer.add_token_list(["a", '"\\', "\0", b"\xff"])
        writer.add_array("scores", [0.5, -np.inf])

    x = np.arange(6, dtype="f4").reshape(2, 3)
    tensors = {"single": x, "half": x.astype("f2"), "brain": ("BF16", gguf.quantize(x, Type.BF16))}
    file = tenon.TensorFile(write_gguf(tmp_path / "x.gguf", tensors, describe=describe))
    loaded = file.load_all()
    assert [loaded[name].dtype for name in tensors] == ["float32", "float16", "bfloat16"]
    assert all(tensor.tolist() == x.tolist() for tensor in loaded.values())
    assert file.quantization("half") == ""
    values = [file.metadata[key] for key in ("name", "epsilon", "large", "small", "flag", "scores")]
    assert values == ['é "x"\n', "1e-05", str(2**64 - 1), "-3", "true", "[0.5,null]"]
    assert json.loads(file.metadata["tokenizer.ggml.tokens"]) == ["a", '"\\', "\0", "\ufffd"]


@pytest.mark.parametrize("name", [each.name for each in Type if each.name not in {*HALVES, "F32", "F16", "BF16"}])
def test_another_type_is_refused_by_name_and_leaves_the_rest(name, tmp_path):
    tensors = {"other": (name, random_blocks(name, 2, 256)), "plain": np.ones(2, "f4")}
    file = tenon.TensorFile(write_gguf(tmp_path / "x.gguf", tensors))
    with pytest.raises(OSError, match=f"'other' has the type {name}; Tenon reads F32"):
        file.load("other")
    assert file.load("plain").tolist() == [1, 1]


def text(value):
    return struct.pack("<Q", len(value)) + value


def entry(name=b"x", extents=(32, 2), kind=2, offset=0):
    return text(name) + struct.pack(f"<I{len(extents)}QIQ", len(extents), *extents, kind, offset)


def by_hand(*tensors, keys=(), version=3, counts=None):
    header = (
        b"GGUF" + struct.pack("<IQQ", version, *(counts or (len(tensors), len(keys)))) + b"".join([*keys, *tensors])
    )
    return header + bytes(-len(header) % 32 + 128)


DAMAGED = {
    "version 1": by_hand(version=1),
    "big-endian": by_hand(version=3 << 24),
    "the limit of each is 100000": by_hand(counts=(2**63, 0)),
    "truncated: the header takes 9223372036854775808 bytes": by_hand(keys=[struct.pack("<Q", 2**63)]),
    "truncated: the header takes 1099511627776 bytes": by_hand(keys=[text(b"k") + struct.pack("<IIQ", 9, 0, 2**40)]),
    "the type 13, which GGUF does not have": by_hand(keys=[text(b"k") + struct.pack("<I", 13)]),
    "nested too deeply": by_hand(keys=[text(b"k") + struct.pack("<I", 9) + struct.pack("<IQ", 9, 1) * 10]),
    "the key 'k' occurs twice": by_hand(keys=[text(b"k") + bytes(5)] * 2),
    "general.alignment is 0": by_hand(keys=[text(b"general.alignment") + struct.pack("<II", 4, 0)]),
    "has 5 axes": by_hand(entry(extents=(32, 1, 1, 1, 1))),
    "cannot have the shape": by_hand(entry(extents=(2**40, 2**40))),
    "rows of Q4_0 are multiples of 32": by_hand(entry(extents=(31, 2))),
    "truncated: the tensor 'x' takes 144 bytes": by_hand(entry(extents=(32, 8))),
    "truncated: what lies before the tensor 'x'": by_hand(entry(offset=2**64 - 32)),
    "no multiple of 32": by_hand(entry(offset=2)),
    "the name 'x' occurs twice": by_hand(entry(), entry(offset=64)),
    "'y' overlaps": by_hand(entry(), entry(b"y", offset=32)),
}


@pytest.mark.parametrize("message", DAMAGED)
def test_a_damaged_header_is_refused(message):
    assert tenon.TensorFile(by_hand(entry(), version=2)).load("x").shape == (2, 32)
    with pytest.raises(OSError, match=message):
        tenon.TensorFile(DAMAGED[message])


def test_a_header_past_the_limit_is_not_read(tmp_path):
    with (tmp_path / "x.gguf").open("wb") as file:
        file.write(by_hand(keys=[struct.pack("<Q", 10**8)]))
        file.truncate(10**9)
    with pytest.raises(OSError, match="longer than the limit of 100000000 bytes"):
        tenon.TensorFile(tmp_path / "x.gguf")


def test_a_file_that_is_cut_while_it_is_open(tmp_path):
    path = write_gguf(tmp_path / "x.gguf", {"x": ("Q8_0", random_blocks("Q8_0", 64, 1024))})
    file = tenon.TensorFile(path)
    with path.open("r+b") as stream:
        stream.truncate(1000)
    with pytest.raises(OSError, match="truncated while it was open"):
        file.load_quantized("x")


def test_the_command_shows_and_converts(tmp_path):
    blocks = random_blocks("Q6_K", 2, 256)
    path = write_gguf(tmp_path / "x.gguf", {"x": ("Q6_K", blocks)}, describe=lambda w: w.add_token_list(["ab"] * 999))
    values = gguf.dequantize(blocks, Type.Q6_K)
    _, row, *metadata = succeed("cli/tenon", "show", path).splitlines()
    assert row.split()[:6] == ["x", "Q6_K", "[2,", "256]", f"{values.min():.6g}", f"{values.max():.6g}"]
    assert metadata[-1].endswith("... (4996 bytes)")
    succeed("cli/tenon", "convert", path, tmp_path / "x.npz")
    np.testing.assert_array_equal(np.load(tmp_path / "x.npz")["x"], values)
    assert "must end in" in run("cli/tenon", "convert", tmp_path / "x.npz", path).stderr
