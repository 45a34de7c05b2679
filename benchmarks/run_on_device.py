"""Tenon's side of rows E1 and E2: one model in a new process, with its inputs and its output on the device."""

import functools
import sys
import time

import numpy as np
import tenon
from gpu_usage import kernel_seconds, profile_lines
from timing import median_seconds
from workers import answer, claim_output, requests

WARM_RUNS = 4  # Enough for Tenon to capture a graph that uses the caller's tensors in place.


def main(path: str, inputs_file: str, device: str, output_file: str, profiled: str) -> None:
    """If `profiled` is not 0, it answers with that many of its kernels, and is not timed."""
    claim_output()
    if int(profiled):  # The profiler starts before any graph is captured, so that it sees the kernels inside.
        import torch

        kernel_seconds(lambda: torch.ones(1, device=device), 1)
    wait = functools.partial(tenon.synchronize, device)
    inputs = {name: tenon.asarray(x, device=device) for name, x in np.load(inputs_file).items()}
    start = time.perf_counter()
    model = tenon.onnx.Model(path, device)
    wait()
    loaded = time.perf_counter()
    first = model.run(inputs)["y"]
    wait()
    times = {"load_seconds": loaded - start, "first_seconds": time.perf_counter() - loaded}
    y = tenon.zeros(first.shape, dtype=first.dtype, device=device)
    run = functools.partial(model.run, inputs, out={"y": y})
    for _ in range(WARM_RUNS):
        run()
    if int(profiled):
        answer(lines=list(profile_lines(run, int(profiled))))
        return
    np.save(output_file, np.asarray(y))
    answer(version=tenon.__version__, **times)
    for _ in requests():
        answer(seconds=median_seconds(run, wait))


if __name__ == "__main__":
    main(*sys.argv[1:])
