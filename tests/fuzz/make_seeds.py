"""Writes the files that the fuzzers start from, in a folder for each under the one that is named."""

import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
from onnx_graphs import encoder, mixed_model
from safetensors.numpy import save_file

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


def models(folder):
    """Besides its own, each small node test of the onnx package, with its inputs as their defaults."""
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
        if model.ByteSize() < 2048:
            onnx.save(model, folder / test.name)


def device(folder):
    for i, text in enumerate(["cpu", " Reference : 0 ", "auto", "cuda:1,absent,cpu", "cpu:4294967296"]):
        (folder / str(i)).write_text(text)


for name, write in {"npy": npy, "npz": npz, "safetensors": safetensors, "onnx": models, "device": device}.items():
    (Path(sys.argv[1]) / name).mkdir(parents=True, exist_ok=True)
    write(Path(sys.argv[1]) / name)
