"""Hashes of whole models' results, from tests/programs/run_exactly.cpp."""

import hashlib
import os

import numpy as np
import pytest
import safetensors.numpy
from conftest import BUILD, succeed
from exact_models import WORKLOADS

NAMES = [*WORKLOADS, "decoder"]
SIZES = {"detector": 0, "minilm": 19, "resnet-18": 64}
ITEM = 3  # Of the batch of 7.


def item_of(arrays):
    """The detector's state has its batch on axis 1."""
    return {name: np.take(x, [ITEM], int(name.startswith("state"))) if x.ndim else x for name, x in arrays.items()}


class Hasher:
    def __init__(self, name, folder):
        if name == "detector" and "TENON_TEST_DATA" not in os.environ:
            pytest.skip("TENON_TEST_DATA is not set")
        self.folder = folder
        if name == "decoder":
            self.model, self.inputs = [], {"first": np.arange(7) * 100, "seeds": np.arange(7)}
        else:
            self.model = [WORKLOADS[name].make(folder)]
            self.inputs = WORKLOADS[name].draw(np.random.default_rng(0), 7, SIZES[name])

    def results(self, device="cpu", threads=1, mode="exact", batch=1, isa="", program=(BUILD / "tests/run-exactly",)):
        inputs, outputs = self.folder / "inputs.safetensors", self.folder / "outputs.safetensors"
        safetensors.numpy.save_file(self.inputs if batch == 7 else item_of(self.inputs), inputs)
        succeed(*program, device, threads, mode, inputs, outputs, *self.model, TENON_CPU_ISA=isa)
        results = safetensors.numpy.load_file(outputs)
        return item_of(results) if batch == 7 else results

    def __call__(self, **setting):
        return hashlib.sha256(b"".join(x.tobytes() for _, x in sorted(self.results(**setting).items()))).hexdigest()
