"""Writes the files that the fuzzers start from, in a folder for each under the one that is named."""

import sys
import tempfile
from itertools import islice
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
from gguf_support import HALVES, random_blocks, write_gguf
from onnx_graphs import encoder, make_model, mixed_model
from onnx_quantized_graphs import FORMS, Calibration, codes, one_node, quantized, scales, small_cnn
from onnxruntime.quantization import quantize_static
from random_graphs.generate import generate_alone
from random_graphs.table import MICROSOFT, OPERATORS
from safetensors.numpy import save_file

MAX_MODEL_BYTES = 2048
FORMS_PER_OPERATOR = 4
MATRIX = np.arange(6).reshape(2, 3)
ARRAYS = {
    "plain": MATRIX.astype("f4"),
    "columns": np.asfortranarray(MATRIX.astype("i2")),
    "swapped": MATRIX.astype(">f8"),
    "scalar": np.array(True),
    "empty": np.zeros((0, 3), "u1"),
}


def npy(folder):
    for name, array in ARRAYS.items():
        for version in (1, 2, 3):
            with (folder / f"{name}{version}").open("wb") as file:
                np.lib.format.write_array(file, array, (version, 0))


def npz(folder):
    np.savez(folder / "stored", **ARRAYS)
    np.savez_compressed(folder / "deflated", **ARRAYS)
    np.savez(folder / "one", MATRIX)


def safetensors(folder):
    small_floats = {"half": MATRIX.astype("f2"), "brain": MATRIX.astype(ml_dtypes.bfloat16)}
    save_file({name: ARRAYS[name] for name in ("plain", "scalar", "empty")}, folder / "plain")
    save_file(small_floats, folder / "described", metadata={"format": "pt"})


def gguf(folder):
    def describe(writer):
        writer.add_token_list(["a", "é"])
        writer.add_custom_alignment(16)
        writer.add_array("numbers", [[1.5], [2]])

    write_gguf(folder / "plain", {"single": ARRAYS["plain"], "half": MATRIX.astype("f2")}, describe=describe)
    for name in [*HALVES, "Q2_K"]:
        write_gguf(folder / name, {"x": (name, random_blocks(name, 2, 256))})


def recipes(folder):
    """A few small forms of each operator of the random graphs."""

    def with_defaults(case):
        model = case.model()
        model.graph.initializer.extend(onnx.numpy_helper.from_array(x, name) for name, x in case.runs[0].items())
        return model

    for op in OPERATORS:
        forms = (with_defaults(generate_alone(op, seed)) for seed in range(100))
        small = (model for model in forms if model.ByteSize() < MAX_MODEL_BYTES)
        for i, model in enumerate(islice(small, FORMS_PER_OPERATOR)):
            onnx.save(model, folder / f"{op}_{i}")


def transformer_layers(folder):
    """The operators of `com.microsoft` that have no recipe, with most of their optional inputs."""

    def ones(*shape):
        return np.ones(shape, "f4")

    def ints(numbers):
        return np.array(numbers, "i4")

    x, past, ids, bias = ones(1, 2, 4), ones(1, 2, 1, 2), ints([[1, 0]]), ones(1, 1, 2, 3)
    wide, cache, angles = ones(1, 1, 16), ones(1, 1, 2, 16), ones(2, 8)
    layers = {
        "Attention": ([x, ones(4, 12), ones(12), ints([3]), np.stack([past, past])], 2, {"num_heads": 2}),
        "MultiHeadAttention": ([x, x, x, ones(12), ints([[1, 0, 1]]), bias, past, past], 3, {"num_heads": 2}),
        "GroupQueryAttention": (
            [ones(1, 1, 32), wide, wide, cache, cache, ints([1]), ints(2), angles, angles],
            3,
            {"num_heads": 2, "kv_num_heads": 1, "do_rotary": 1, "local_window_size": 2, "softcap": 2.0},
        ),
        "RotaryEmbedding": ([x, np.array([[0, 1]]), ones(2, 1), ones(2, 1)], 1, {"interleaved": 1}),
        "EmbedLayerNormalization": ([ids, ids, *[ones(2, 4)] * 3, ones(4), ones(4), ids, ids], 3, {}),
    }
    for op, (arrays, count, attributes) in layers.items():
        inputs, outputs = {f"x{i}": x for i, x in enumerate(arrays)}, [f"y{i}" for i in range(count)]
        node = onnx.helper.make_node(op, inputs, outputs, domain=MICROSOFT, **attributes)
        model = make_model([node], inputs, outputs, inputs)
        model.opset_import.append(onnx.helper.make_opsetid(MICROSOFT, 1))
        onnx.save(model, folder / f"{MICROSOFT}.{op}")


def quantized_layers(folder):
    bits = {"K": 20, "N": 2, "block_size": 16}
    forms = FORMS | {
        "bits": ("MatMulNBits", [np.ones((1, 20), "f4"), codes(2, 2, 8), scales(2, 2), codes(2, 1)], bits),
        "blocks": (
            "GatherBlockQuantized",
            [codes(2, 16), np.array([1]), scales(2, 2), codes(2, 1)],
            {"block_size": 16},
        ),
    }
    for name, (op, operands, attributes) in forms.items():
        variables = 2 if name == "blocks" else 1
        model, inputs = one_node(op, operands, variables, **attributes)
        model.graph.initializer.extend(onnx.numpy_helper.from_array(x, name) for name, x in inputs.items())
        del model.graph.input[: variables - 1]
        onnx.save(model, folder / f"quantized_{name}")
    model, inputs = small_cnn()
    with tempfile.TemporaryDirectory() as scratch:
        model = quantized(model, quantize_static, Path(scratch), Calibration(inputs), per_channel=True)
    model.graph.initializer.append(onnx.numpy_helper.from_array(inputs["x"][:1, :, :5, :5], "x"))
    onnx.save(model, folder / "quantized_cnn")


def models(folder):
    """Besides its own, each small node test of the onnx package, with its inputs as their defaults."""
    recipes(folder)
    transformer_layers(folder)
    quantized_layers(folder)
    model, inputs = mixed_model()
    model.graph.initializer.append(onnx.numpy_helper.from_array(inputs["x"], "x"))
    onnx.save(model, folder / "mixed")
    onnx.save(encoder(width=4, layers=1), folder / "encoder")
    opsets = [onnx.helper.make_opsetid("", 21)]
    model.functions.append(
        onnx.helper.make_function("", "Twice", "a", "b", [onnx.helper.make_node("Add", "aa", "b")], opsets)
    )
    model.graph.node[2].op_type = "Twice"
    onnx.save(model, folder / "function")
    for test in (Path(onnx.__file__).parent / "backend/test/data/node").iterdir():
        model = onnx.load(test / "model.onnx")
        if not all(port.type.HasField("tensor_type") for port in model.graph.input):
            continue
        for i, port in enumerate(model.graph.input):
            model.graph.initializer.append(onnx.load_tensor(test / f"test_data_set_0/input_{i}.pb"))
            model.graph.initializer[-1].name = port.name
        if model.ByteSize() < MAX_MODEL_BYTES:
            onnx.save(model, folder / test.name)


def device(folder):
    for i, text in enumerate(["cpu", " Reference : 0 ", "auto", "cuda:1,absent,cpu", "cpu:4294967296"]):
        (folder / str(i)).write_text(text)


WRITERS = {"npy": npy, "npz": npz, "safetensors": safetensors, "gguf": gguf, "onnx": models, "device": device}
for name, write in WRITERS.items():
    (Path(sys.argv[1]) / name).mkdir(parents=True, exist_ok=True)
    write(Path(sys.argv[1]) / name)
