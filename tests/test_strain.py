import re

import numpy as np
import onnx
import pytest
from conftest import BUILD, succeed
from onnx.reference import ReferenceEvaluator
from onnx_graphs import mixed_model


@pytest.mark.parametrize("backend", ["cpu", "mock"])
def test_a_model_survives_a_failure_at_each_allocation(backend, tmp_path):
    model, inputs = mixed_model()
    onnx.save(model, tmp_path / "model.onnx")
    np.savez(tmp_path / "data.npz", **inputs, y=ReferenceEvaluator(model).run(["y"], inputs)[0])
    files = tmp_path / "model.onnx", tmp_path / "data.npz"
    report = succeed("tests/failing-allocations", backend, *files, TENON_BACKEND_PATH=BUILD / "tests")
    print(report)
    counts = {place: int(count) for count, place in re.findall(r"(\d+) on the (\w+)", report)}
    assert counts["heap"] > 500
    assert backend != "mock" or counts["device"] > 10
