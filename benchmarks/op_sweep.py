"""Row C3: times single ops on 1 thread in Tenon, ONNX Runtime and PyTorch, and lists them from Tenon's worst."""

import argparse
import contextlib
import ctypes
import dataclasses
import gc
import json
import math
import re
import sys
import tempfile
import time
import timeit
from pathlib import Path
from statistics import geometric_mean, median

import tenon
import torch
from sweep import elementwise, layers, movement, products, reductions, sides
from sweep.case import BF16, F16, F32, F64, Case, Tensor

CASES = [case for module in (elementwise, reductions, movement, products, layers) for case in module.cases()]
TOLERANCES = {F64: 1e-6, F32: 2e-4, F16: 1e-2, BF16: 5e-2}
MIN_RATIO = 0.6
BATCH_SECONDS = 0.003
SLOW_SECONDS = 0.05  # A call that takes longer gets fewer turns.
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


@dataclasses.dataclass(frozen=True)
class Result:
    """Seconds a call. A peer that cannot run the case has None."""

    name: str
    tenon: float
    onnxruntime: float | None
    pytorch: float

    @property
    def ratio(self) -> float:
        return min(self.onnxruntime or math.inf, self.pytorch) / self.tenon


def keep_freed_memory() -> None:
    """PyTorch has no arena on the CPU, and would otherwise pay for page faults on each large result."""
    with contextlib.suppress(AttributeError):
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_MAX, 0)
        mallopt(M_TRIM_THRESHOLD, 1 << 30)


def difference(actual: Tensor, expected: Tensor, is_random: bool) -> str:
    """What is wrong with a result, or nothing. Random values are judged by their mean and deviation."""
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return f"gives {actual.dtype} {list(actual.shape)} for {expected.dtype} {list(expected.shape)}"
    if not expected.is_floating_point():
        return "" if torch.equal(actual, expected) else "gives other values"
    if is_random:
        ours, theirs = (torch.stack(torch.std_mean(x.float())) for x in (actual, expected))
        return "" if torch.allclose(ours, theirs, 0, 0.03) else f"has a deviation and a mean of {ours.tolist()}"
    tolerance = TOLERANCES[expected.dtype]
    actual, expected = (x.to(torch.promote_types(x.dtype, F32)) for x in (actual, expected))
    magnitudes = expected.abs()
    error = ((actual - expected).abs_() / magnitudes.add_(magnitudes.mean())).max().item()
    return "" if error <= tolerance else f"is off by {error:.2g}"


def checked_calls(case: Case, path: Path) -> dict[str, list[sides.Call]]:
    """Every call must agree with PyTorch's first spelling, which also shows that the sides do the same work."""
    torch.manual_seed(0)
    operands = [operand.draw() for operand in case.operands if operand]
    spellings = [sides.in_pytorch(spelling, operands) for spelling in case.spellings]
    outputs = {f"y{index}": y for index, y in enumerate(sides.as_list(spellings[0].run()))}
    inputs = sides.save_model(case, operands, outputs, path)
    calls = {
        "tenon": list(sides.in_tenon(path, inputs, outputs)),
        "onnxruntime": list(sides.in_onnxruntime(case, path, inputs, outputs)),
        "pytorch": spellings,
    }
    for side, each in calls.items():
        for call in each:
            for actual, expected in zip(call.read(call.run()), outputs.values(), strict=True):
                if problem := difference(actual, expected, case.is_random):
                    raise ValueError(f"{side} {problem}")
    return calls


def time_batch(call: sides.Call) -> float:
    """The first call refills the caches after the other sides, and counts only if it is too long to repeat."""
    timer = timeit.Timer(call.run)
    if (first := timer.timeit(1)) > SLOW_SECONDS / 5:
        return first
    count = math.ceil(BATCH_SECONDS / first)
    return timer.timeit(count) / count


def measure(case: Case, path: Path, turns: int) -> Result:
    """A trial picks each side's fastest call, and then the sides take turns."""
    calls = checked_calls(case, path)
    fastest = {side: min(each, key=time_batch) for side, each in calls.items() if each}
    times: dict[str, list[float]] = {side: [] for side in fastest}
    for turn in range(turns):
        for side, call in fastest.items():
            if turn < 2 or times[side][0] < SLOW_SECONDS:
                times[side].append(time_batch(call))
    seconds = {side: median(each) for side, each in times.items()}
    return Result(case.name, seconds["tenon"], seconds.get("onnxruntime"), seconds["pytorch"])


def table(results: list[Result]) -> str:
    def microseconds(seconds: float | None) -> str:
        return f"{seconds * 1e6:10.1f}" if seconds else f"{'-':>10}"

    lines = [f"{'Ratio':>6}{'Tenon µs':>10}{'ORT µs':>10}{'Torch µs':>10}  Case"]
    for each in results:
        times = "".join(map(microseconds, (each.tenon, each.onnxruntime, each.pytorch)))
        lines.append(f"{each.ratio:6.2f}{times}  {each.name}")
    return "\n".join(lines)


def summary(results: list[Result]) -> str:
    mean = geometric_mean(each.ratio for each in results)
    short = sum(each.ratio < MIN_RATIO for each in results)
    return f"C3: {mean:.2f}× the faster peer over {len(results)} cases; {short} under {MIN_RATIO}×"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression to look for in the cases' names")
    parser.add_argument("--turns", type=int, default=5, help="how many each side takes; 5 by default")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results there")
    parser.add_argument("--list", action="store_true", help="print the names, and time nothing")
    arguments = parser.parse_args()
    if arguments.turns < 1:
        parser.error("--turns must be at least 1")
    try:
        arguments.cases = [case for case in CASES if re.search(arguments.filter, case.name)]
    except re.error as error:
        parser.error(f"the filter is not a regular expression: {error}")
    if not arguments.cases:
        parser.error(f"no case matches {arguments.filter}; --list prints their names")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    if arguments.list:
        print(*(case.name for case in arguments.cases), sep="\n")
        return
    keep_freed_memory()
    torch.set_num_threads(1)
    tenon.set_thread_count(1)
    gc.freeze()
    start = time.perf_counter()
    results: list[Result] = []
    failures: dict[str, str] = {}
    with tempfile.TemporaryDirectory() as scratch, torch.inference_mode():
        for case in arguments.cases:
            path = Path(scratch) / "model.onnx"
            try:
                results.append(measure(case, path, arguments.turns))
            except Exception as error:  # Whatever a runtime raises, the other cases still run.
                failures[case.name] = f"{type(error).__name__}: {error}"
            path.unlink(missing_ok=True)
    results.sort(key=lambda each: each.ratio)
    if results:
        print(table(results), "", f"{summary(results)}; in {time.perf_counter() - start:.0f} s", sep="\n", flush=True)
    if arguments.json:
        cases = [dataclasses.asdict(each) | {"ratio": each.ratio} for each in results]
        arguments.json.write_text(json.dumps({"cases": cases, "failures": failures}, indent=1))
    if failures:
        sys.exit("\n".join(f"Failed: {name}: {reason}" for name, reason in failures.items()))


if __name__ == "__main__":
    main()
