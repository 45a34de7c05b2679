"""An hour of mixed models, shapes and threads. `./dev soak` runs it, and so does the bundle's `run soak-models`."""

import contextlib
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tenon
from onnx_support import load, to_numpy
from onnx_workloads import WORKLOADS

DEVICE = os.environ.get("TENON_DEVICE", "cpu")
SECONDS = 60 * float(os.environ.get("TENON_SOAK_MINUTES", "60"))
PERIODS, CALLERS, SIZES = 12, 4, range(1, 201)


def megabytes():
    """Resident on the host, and in the device's allocator."""
    pages, stats = int(Path("/proc/self/statm").read_text().split()[1]), tenon.memory_stats(DEVICE)
    return np.array([pages * os.sysconf("SC_PAGE_SIZE"), stats.in_use + stats.cached]) / 1e6


class Service:
    """Callers share its models. Now and then one replaces a model, sends a bad request, or frees the caches."""

    def __init__(self):
        self.workloads = {
            name: each for name, each in WORKLOADS.items() if DEVICE != "vulkan" or not each.options.get("exact")
        }
        self.expected = {(name, size): each.expected(size) for name, each in self.workloads.items() for size in SIZES}
        self.models = {name: self.load(name, 1) for name in self.workloads}

    def load(self, name, threads):
        return load(self.workloads[name].model, DEVICE, threads=threads, **self.workloads[name].options)

    def serve(self, seed, end):
        """Gives the requests, and the peak of `megabytes`."""
        dice, peak, requests = random.Random(seed), megabytes(), 0
        with tenon.Stream(DEVICE) if seed % 2 else contextlib.nullcontext():
            while time.monotonic() < end:
                name, size, luck = dice.choice(list(self.workloads)), dice.choice(SIZES), dice.random()
                inputs, expected = self.workloads[name].draw(size), self.expected[name, size]
                if luck < 0.0001:
                    tenon.release_cached_memory(DEVICE)
                elif luck < 0.001:
                    self.models[name] = self.load(name, dice.randint(1, 3))
                elif luck < 0.01:
                    with pytest.raises(ValueError):
                        self.models[name].run({key: x[None] for key, x in inputs.items()})
                model = self.models[name]
                actual = to_numpy(model.run(inputs)[next(iter(model.outputs))])
                bound = self.workloads[name].tolerance * np.abs(expected).max()
                assert actual.shape == expected.shape and np.abs(actual - expected).max() <= bound, (name, size)
                requests, peak = requests + 1, np.maximum(peak, megabytes())
        return requests, peak


def test_results_stay_right_and_memory_flat():
    service, peaks = Service(), []
    for period in range(PERIODS):
        with ThreadPoolExecutor(CALLERS) as pool:  # New threads each time.
            seeds = range(period * CALLERS, (period + 1) * CALLERS)
            ends = [time.monotonic() + SECONDS / PERIODS] * CALLERS
            requests, seen = zip(*pool.map(service.serve, seeds, ends), strict=True)
        peaks.append(np.max(seen, 0))
        print(
            f"{sum(requests)} requests; {peaks[-1][0]:.0f} MB resident, {peaks[-1][1]:.0f} in the allocator", flush=True
        )
    # The caches fill early on. They still vary with how the threads happen to overlap.
    early, late = np.max(peaks[: PERIODS // 3], 0), np.max(peaks[-PERIODS // 3 :], 0)
    assert all(late <= 1.05 * early + 8)
