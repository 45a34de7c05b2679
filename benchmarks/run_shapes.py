"""Serves one stream of requests of changing shapes, in Tenon or in ONNX Runtime, in a process of its own.

It prints each request's seconds and the process's peak memory as JSON, and saves a sample of every result.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from host import peak_megabytes
from run_onnx import RUNTIMES, Arrays

LENGTHS = np.random.default_rng(0).integers(8, 129, 1000)
REPEATED_LENGTH = 68  # Their mean.

Requests = Iterator[Arrays]


def sentence(batch: int, length: int) -> Arrays:
    ids = np.random.default_rng(length).integers(1000, size=(batch, length))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": ids % 2}


def decoding(outputs: list[Any]) -> Requests:
    """A prompt of 32 tokens, and then 96 one by one. `outputs` holds the last request's."""
    past = [np.zeros((1, 3, 0, 64), np.float32)] * 60
    for start, end in zip([0, *range(32, 128)], range(32, 129), strict=True):
        positions = np.arange(start, end)[None]
        cache = {f"past_{i}": part for i, part in enumerate(past)}
        yield {"ids": positions * 7, "mask": np.ones((1, end), np.int64), "positions": positions, **cache}
        past = outputs[1:]


WORKLOADS: dict[str, Callable[[list[Any]], Requests]] = {
    "mixed": lambda _: (sentence(1, length) for length in LENGTHS[:300]),
    "mixed-long": lambda _: (sentence(1, length) for length in LENGTHS),
    "warmed-up": lambda _: (sentence(1, length) for length in LENGTHS[:300]),
    "repeated": lambda _: (sentence(1, REPEATED_LENGTH) for _ in LENGTHS),
    "batches": lambda _: (sentence(16, length) for length in range(8, 129, 8) for _ in range(3)),
    "images": lambda _: (
        {"x": np.random.default_rng(side).random((1, 3, side, side), np.float32)}
        for side in range(128, 512, 16)
        for _ in range(3)
    ),
    "decoding": decoding,
}


def main(runtime: str, path: str, device: str, threads: str, workload: str, samples_path: str) -> None:
    options = {"warm_up": {"axis0": 1, "axis1": (8, 128)}} if workload == "warmed-up" else {}
    run = RUNTIMES[runtime](path, device, int(threads), **options)
    package = sys.modules[runtime]
    outputs: list[Any] = []
    seconds, samples = [], []
    for inputs in WORKLOADS[workload](outputs):
        if device != "cpu":
            inputs = {name: package.asarray(x, device=device) for name, x in inputs.items()}
            package.synchronize(device)
        start = time.perf_counter()
        outputs[:] = run(inputs)
        if device != "cpu":
            package.synchronize(device)
        seconds.append(time.perf_counter() - start)
        samples.append(np.asarray(outputs[0]).ravel()[-10:].astype(np.float32))
    np.save(Path(samples_path), samples)
    print(json.dumps({"seconds": seconds, "megabytes": peak_megabytes()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
