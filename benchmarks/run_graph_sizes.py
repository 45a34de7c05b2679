"""Prints, as JSON, the seconds that Tenon takes to load graphs of 10,000 and 100,000 nodes, and to run them once."""

import json
import time

import numpy as np
import tenon
from large_graphs import KINDS, serialized


def seconds(content: bytes) -> tuple[float, float]:
    start = time.perf_counter()
    model = tenon.onnx.Model(content, "cpu")
    loaded = time.perf_counter()
    model.run({"x": np.zeros((1, 4), np.float32)})
    return loaded - start, time.perf_counter() - loaded


def best_of_three(content: bytes) -> list[float]:
    return [min(times) for times in zip(*(seconds(content) for _ in range(3)), strict=True)]


if __name__ == "__main__":
    print(
        json.dumps(
            {kind: [best_of_three(serialized(make(n))) for n in (10_000, 100_000)] for kind, make in KINDS.items()}
        )
    )
