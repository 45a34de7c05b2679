"""Checks one ONNX model in several runtimes, and then times them in turns, each in a process of its own."""

import contextlib
import dataclasses
import tempfile
from pathlib import Path
from statistics import median, quantiles
from typing import Any

import numpy as np
from workers import Worker
from zoo.agreement import Criterion
from zoo.folder import ModelFolder

CHECKED_RUNS = 2  # The first run may plan, and later ones follow the plan.


@dataclasses.dataclass(frozen=True)
class Side:
    name: str
    runtime: str
    criterion: Criterion
    options: str = "{}"  # The runtime's, as JSON.
    file: str = "model.onnx"


TENON = Side("Tenon", "tenon", Criterion(1e-3))
TENON_BFLOAT16 = Side("Tenon, bfloat16", "tenon", Criterion(0.1), '{"precision": "bfloat16"}')
ONNXRUNTIME = Side("ONNX Runtime", "onnxruntime", TENON.criterion)
OPENVINO = Side("OpenVINO", "openvino", TENON.criterion)


@dataclasses.dataclass(frozen=True)
class Timing:
    seconds: float  # The median of the warm runs.
    spread: float  # Their interquartile range, as a fraction of that.
    first_seconds: float
    megabytes: float
    error: float  # From ONNX Runtime's first result.
    version: str


def timing_of(times: list[float], first: float, megabytes: float, error: float = 0, version: str = "") -> Timing:
    low, _, high = quantiles(times, method="inclusive") if len(times) > 1 else times * 3
    return Timing(median(times), (high - low) / median(times), first, megabytes, error, version)


def take_turns(folder: ModelFolder, sides: list[Side], threads: int, turns: int) -> dict[str, Timing]:
    """The sides load at once, and run one at a time. ONNX Runtime gives the expected result even if it is not timed."""
    judge = next((side for side in sides if side.name == ONNXRUNTIME.name), ONNXRUNTIME)
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        output = Path(scratch) / "output.npy"

        def start(side: Side) -> Worker:
            files = folder.path / side.file, folder.path / "inputs-0.npz"
            return stack.enter_context(Worker("run_turns.py", side.runtime, side.options, *files, threads, output))

        def run_once(worker: Worker) -> tuple[float, Any]:
            return worker.ask("check")["seconds"], np.load(output)

        workers = {side: start(side) for side in dict.fromkeys([*sides, judge])}
        versions = {side: worker.receive()["version"] for side, worker in workers.items()}
        checked = {
            side: [run_once(worker) for _ in range(CHECKED_RUNS if side in sides else 1)]
            for side, worker in workers.items()
        }
        expected = [checked[judge][0][1]] * CHECKED_RUNS
        errors = {side: side.criterion.require([y for _, y in checked[side]], expected, side.name) for side in sides}
        answers = [{side: workers[side].ask("time") for side in sides} for _ in range(turns)]

    def timing(side: Side) -> Timing:
        times = [seconds for turn in answers for seconds in turn[side]["seconds"]]
        return timing_of(times, checked[side][0][0], answers[-1][side]["megabytes"], errors[side], versions[side])

    return {side.name: timing(side) for side in sides}
