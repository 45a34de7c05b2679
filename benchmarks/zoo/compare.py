"""Runs a model in both runtimes, and compares every output of every run."""

import dataclasses
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from .agreement import Criterion, Failure
from .closeness import require_as_close
from .cuts import add_output, replace_with_input
from .folder import CASES, ModelFolder
from .worker import CHECKED_RUNS

TIMEOUT_SECONDS = 1800


@dataclasses.dataclass
class Usage:
    first_seconds: float
    warm_seconds: list[float]  # Empty unless the model was timed.
    megabytes: float
    version: str


@dataclasses.dataclass
class Comparison:
    error: float
    tenon: Usage
    onnxruntime: Usage


def run_worker(runtime: str, *arguments: object) -> Usage:
    command = [sys.executable, "-m", "zoo.worker", runtime, *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    result = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=TIMEOUT_SECONDS)
    if result.returncode:
        raise Failure(f"{runtime} exited with {result.returncode}: {result.stderr.strip()[-2000:]}")
    return Usage(**json.loads(result.stdout))


def outputs(results: Path, runtime: str, case: int, run: int = 0) -> list[Any]:
    return list(np.load(results / f"{runtime}-{case}-{run}.npz").values())


def run_with_shared_result(folder: ModelFolder, operator: str, device: str, threads: int, results: Path) -> None:
    """Runs ONNX Runtime with Tenon's result of `operator` in place of its own."""
    model = onnx.load(folder.model)
    [value] = (node.output[0] for node in model.graph.node if node.op_type == operator)
    cases = [folder.inputs(case) for case in CASES]
    with tempfile.TemporaryDirectory() as scratch:
        cut = ModelFolder(Path(scratch))
        add_output(model.graph, value)
        onnx.save(model, cut.model)
        cut.save_inputs(cases)
        run_worker("tenon", cut.path, device, threads, cut.path, "check")

        shared = [outputs(cut.path, "tenon", case)[-1] for case in CASES]
        model.graph.output.pop()
        replace_with_input(model.graph, value, "shared", shared[0].ndim)
        onnx.save(model, cut.model)
        cut.save_inputs(inputs | {"shared": x} for inputs, x in zip(cases, shared, strict=True))
        run_worker("onnxruntime", cut.path, "cpu", threads, results, "check")


def compare_quantized(folder: ModelFolder, device: str, threads: int, timed: bool = False) -> Comparison:
    """Its error is Tenon's distance from the float model, as a multiple of ONNX Runtime's."""
    floats = onnxruntime.InferenceSession(folder.float_model.resolve())
    with tempfile.TemporaryDirectory() as scratch:
        results, mode = Path(scratch), "time" if timed else "check"
        ours = run_worker("tenon", folder.path, device, threads, results, mode)
        theirs = run_worker("onnxruntime", folder.path, "cpu", threads, results, mode)
        ratios = []
        for case in CASES:
            expected = outputs(results, "onnxruntime", case), floats.run(None, folder.inputs(case))
            for run in range(CHECKED_RUNS["tenon"]):
                actual = outputs(results, "tenon", case, run)
                ratios.append(require_as_close(actual, *expected, f"case {case}, run {run}"))
    return Comparison(max(ratios), ours, theirs)


def compare(folder: ModelFolder, criterion: Criterion, device: str, threads: int, timed: bool = False) -> Comparison:
    """`device` is Tenon's. ONNX Runtime always runs on the CPU."""
    with tempfile.TemporaryDirectory() as scratch:
        results, mode = Path(scratch), "time" if timed else "check"
        ours = run_worker("tenon", folder.path, device, threads, results, mode)
        theirs = run_worker("onnxruntime", folder.path, "cpu", threads, results, mode)
        if criterion.shared_operator:
            run_with_shared_result(folder, criterion.shared_operator, device, threads, results)
        errors = []
        for case in CASES:
            expected = outputs(results, "onnxruntime", case)
            for run in range(CHECKED_RUNS["tenon"]):
                actual = outputs(results, "tenon", case, run)
                errors.append(criterion.require(actual, expected, f"case {case}, run {run}"))
    return Comparison(max(errors), ours, theirs)
