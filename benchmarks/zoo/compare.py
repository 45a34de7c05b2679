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

from .agreement import Criterion, Failure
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


def compare(folder: ModelFolder, criterion: Criterion, device: str, threads: int, timed: bool = False) -> Comparison:
    """`device` is Tenon's. ONNX Runtime always runs on the CPU."""
    with tempfile.TemporaryDirectory() as results:
        ours, theirs = (
            run_worker(runtime, folder.path, where, threads, results, "time" if timed else "check")
            for runtime, where in [("tenon", device), ("onnxruntime", "cpu")]
        )

        def outputs(runtime: str, case: int, run: int) -> list[Any]:
            return list(np.load(Path(results) / f"{runtime}-{case}-{run}.npz").values())

        error = max(
            criterion.require(outputs("tenon", case, run), outputs("onnxruntime", case, 0), f"case {case}, run {run}")
            for case in CASES
            for run in range(CHECKED_RUNS["tenon"])
        )
    return Comparison(error, ours, theirs)
