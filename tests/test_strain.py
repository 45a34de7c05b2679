import json
import os
import re

import numpy as np
import onnx
import pytest
from conftest import BUILD, succeed
from onnx_workloads import WORKLOADS

# The time grows as the square of the allocations, so `./dev release-check` has the larger models.
NAMES = list(WORKLOADS) if os.environ.get("TENON_ALL_WORKLOADS") else ["recurrent", "control flow"]


@pytest.mark.parametrize("backend", ["cpu", "mock"])
@pytest.mark.parametrize("name", NAMES)
def test_a_model_survives_a_failure_at_each_allocation(name, backend, tmp_path):
    workload, files = WORKLOADS[name], (tmp_path / "model.onnx", tmp_path / "data.npz")
    if backend == "mock" and workload.options.get("exact"):
        pytest.skip("mock has no exact mode")
    expected = workload.expected(4)
    onnx.save(workload.model, files[0])
    np.savez(files[1], **workload.draw(4), expected=expected)
    settings = json.dumps(workload.options | {"tolerance": workload.tolerance * float(np.abs(expected).max())})
    report = succeed("tests/failing-allocations", backend, *files, settings, TENON_BACKEND_PATH=BUILD / "tests")
    print(name, report)
    counts = {place: int(count) for count, place in re.findall(r"(\d+) on the (\w+)", report)}
    assert counts["heap"] > 500
    assert backend != "mock" or counts["device"] > 10
