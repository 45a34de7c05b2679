"""Holds one ONNX model in one runtime, as a process of its own, and runs it whenever it is given a turn.

Each line of input is a request, and is answered by a line of JSON.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from host import peak_megabytes
from run_onnx import RUNTIMES

MIN_RUNS = 2
TURN_SECONDS = 0.2
POLL_SECONDS = 0.01
MAX_POLLS = 50


def answer(**values: Any) -> None:
    """Waits until the runtime's threads have stopped spinning, or they would slow the next side."""
    for _ in range(MAX_POLLS):
        start = time.process_time()
        time.sleep(POLL_SECONDS)
        if time.process_time() - start < POLL_SECONDS / 4:
            break
    print(json.dumps(values), flush=True)


def main(runtime: str, options: str, model: str, inputs_file: str, threads: str, output_file: str) -> None:
    inputs = dict(np.load(inputs_file))
    run = RUNTIMES[runtime](model, "cpu", int(threads), **json.loads(options))
    answer(version=sys.modules[runtime].__version__)

    def timed() -> tuple[float, list[Any]]:
        start = time.perf_counter()
        outputs = run(inputs)
        return time.perf_counter() - start, outputs

    for request in map(str.strip, sys.stdin):
        if request == "check":
            seconds, outputs = timed()
            np.save(Path(output_file), np.asarray(outputs[0]))
            answer(seconds=seconds)
        else:
            times: list[float] = []
            while len(times) < MIN_RUNS or sum(times) < TURN_SECONDS:
                times.append(timed()[0])
            answer(seconds=times, megabytes=peak_megabytes())


if __name__ == "__main__":
    main(*sys.argv[1:])
