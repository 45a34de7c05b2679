"""Row R1: exact mode beside Tenon's default, in float32, from ONNX."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import tenon
from accuracy import require_close
from exact_models import WORKLOADS
from options import positive
from run_onnx import in_tenon
from scoreboard import Scoreboard, select, shared_options
from timing import median_seconds
from turns import TENON, Timing, timing_of
from zoo.folder import Arrays

SIDES = {TENON.name: True, "Tenon, default": False}
SIZES = {"detector": 0, "minilm": 128, "resnet-18": 224}
PLACES = {"cpu:1": ("cpu", 1), "cpu:8": ("cpu", 8), "cuda": ("cuda", 1)}


def take_turns(model: Path, given: Arrays, device: str, threads: int, turns: int) -> dict[str, Timing]:
    inputs = {name: x if x.ndim == 0 else tenon.asarray(x, device=device) for name, x in given.items()}
    wait = partial(tenon.synchronize, device)
    runs: dict[str, Callable[[], object]] = {}
    firsts, results, megabytes = {}, {}, {}
    for side, exact in SIDES.items():
        tenon.release_cached_memory(device)  # That resets the peak.
        before = tenon.memory_stats(device).in_use
        run = in_tenon(str(model), device, threads, exact=exact)
        start = time.perf_counter()
        results[side] = np.asarray(run(inputs)[0].to("cpu"))
        firsts[side] = time.perf_counter() - start
        runs[side] = partial(run, inputs)
        for _ in range(5):
            runs[side]()
        megabytes[side] = (tenon.memory_stats(device).peak_in_use - before) / 1e6
    for call in [*runs.values()] * 5:  # The first side's arena was released.
        call()
    exact_result, default_result = results.values()
    require_close(exact_result, default_result, 1e-4)
    times = zip(*[[median_seconds(run, wait) for run in runs.values()] for _ in range(turns)], strict=True)
    return {side: timing_of([*each], firsts[side], megabytes[side]) for side, each in zip(SIDES, times, strict=True)}


def main() -> None:
    parser = shared_options(__doc__)
    parser.add_argument("--turns", type=positive, default=5, help="how many each side takes; 5 by default")
    arguments = parser.parse_args()
    every = {
        f"R1{'c' if device == 'cpu' else 'g'} {name} batch {batch} {place}": (name, batch, device, threads)
        for name in WORKLOADS
        for batch in (1, 8)
        for place, (device, threads) in PLACES.items()
    }
    board = Scoreboard(arguments)
    with tempfile.TemporaryDirectory() as scratch:
        models: dict[str, Path] = {}
        for case, (name, batch, device, threads) in select(parser, arguments, every).items():
            with board.attempt(case):
                models[name] = models.get(name) or WORKLOADS[name].make(Path(tempfile.mkdtemp(dir=scratch)))
                inputs = WORKLOADS[name].draw(np.random.default_rng(0), batch, SIZES[name])
                board.add(case, take_turns(models[name], inputs, device, threads, arguments.turns))
    board.finish()


if __name__ == "__main__":
    main()
