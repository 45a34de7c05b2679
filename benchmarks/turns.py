"""Checks one ONNX model in several runtimes, and then times them in turns, each in a process of its own."""

import contextlib
import dataclasses
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median, quantiles
from typing import Any

import numpy as np
from zoo.agreement import Criterion, Failure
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


class Worker(contextlib.AbstractContextManager["Worker"]):
    def __init__(self, side: Side, folder: ModelFolder, threads: int, output: Path) -> None:
        self.side, self.output = side, output
        script = Path(__file__).with_name("run_turns.py")
        files = folder.path / side.file, folder.path / "inputs-0.npz"
        arguments = script, side.runtime, side.options, *files, threads, output
        pipe = subprocess.PIPE
        self.process = subprocess.Popen([sys.executable, *map(str, arguments)], stdin=pipe, stdout=pipe, text=True)

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate()

    def receive(self) -> Any:
        assert self.process.stdout
        if not (line := self.process.stdout.readline()):
            raise Failure(f"{self.side.name} ended with status {self.process.wait()}")
        return json.loads(line)

    def ask(self, request: str) -> Any:
        print(request, file=self.process.stdin, flush=True)
        return self.receive()

    def run_once(self) -> tuple[float, Any]:
        return self.ask("check")["seconds"], np.load(self.output)


def take_turns(folder: ModelFolder, sides: list[Side], threads: int, turns: int) -> dict[str, Timing]:
    """The sides load at once, and run one at a time. ONNX Runtime gives the expected result even if it is not timed."""
    judge = next((side for side in sides if side.name == ONNXRUNTIME.name), ONNXRUNTIME)
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        workers = {
            side: stack.enter_context(Worker(side, folder, threads, Path(scratch) / "output.npy"))
            for side in dict.fromkeys([*sides, judge])
        }
        versions = {side: worker.receive()["version"] for side, worker in workers.items()}
        checked = {
            side: [worker.run_once() for _ in range(CHECKED_RUNS if side in sides else 1)]
            for side, worker in workers.items()
        }
        expected = [checked[judge][0][1]] * CHECKED_RUNS
        errors = {side: side.criterion.require([y for _, y in checked[side]], expected, side.name) for side in sides}
        answers = [{side: workers[side].ask("time") for side in sides} for _ in range(turns)]

    def timing(side: Side) -> Timing:
        times = [seconds for turn in answers for seconds in turn[side]["seconds"]]
        low, _, high = quantiles(times, method="inclusive")
        first, megabytes = checked[side][0][0], answers[-1][side]["megabytes"]
        return Timing(median(times), (high - low) / median(times), first, megabytes, errors[side], versions[side])

    return {side.name: timing(side) for side in sides}
