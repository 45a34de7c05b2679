"""Runs one model in one runtime, as a process of its own. It saves every checked run's outputs, and prints JSON."""

import importlib
import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from host import peak_megabytes
from run_onnx import RUNTIMES

from .folder import CASES, Arrays, ModelFolder

CHECKED_RUNS = {"tenon": 3, "onnxruntime": 1}  # Enough for Tenon to plan a model, capture it and launch it.
MIN_TIMED_RUNS = 7
MIN_TIMED_SECONDS = 1.0


def main(runtime: str, model: str, device: str, threads: str, results: str, mode: str) -> None:
    package = importlib.import_module(runtime)
    folder = ModelFolder(Path(model))
    run = RUNTIMES[runtime](str(folder.model), device, int(threads))

    def timed(inputs: Arrays) -> tuple[float, list[Any]]:
        start = time.perf_counter()
        outputs = run(inputs)
        if device != "cpu":
            package.synchronize(device)
        return time.perf_counter() - start, outputs

    def save(inputs: Arrays, name: str) -> float:
        seconds, outputs = timed(inputs)
        np.savez(Path(results) / name, *map(np.asarray, outputs))
        return seconds

    checked: list[float] = []
    warm: list[float] = []
    for case in CASES:
        inputs = folder.inputs(case)
        checked += [save(inputs, f"{runtime}-{case}-{index}.npz") for index in range(CHECKED_RUNS[runtime])]
        if mode == "time" and case == CASES[0]:
            for _ in range(max(CHECKED_RUNS.values()) - CHECKED_RUNS[runtime]):
                timed(inputs)
            while len(warm) < MIN_TIMED_RUNS or sum(warm) < MIN_TIMED_SECONDS:
                warm.append(timed(inputs)[0])
    usage = {"first_seconds": checked[0], "warm_seconds": warm, "megabytes": peak_megabytes()}
    print(json.dumps(usage | {"version": package.__version__}))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Exception as error:
        sys.exit(f"{type(error).__name__}: {error}")
