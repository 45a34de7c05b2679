"""What each row is about, and what it has to reach."""

import dataclasses
import statistics
from collections.abc import Callable, Iterator

from cases import COMMON, ROWS, Case
from report import Result

LEVEL = 0.97  # The speed-up that counts as level with the peer.


@dataclasses.dataclass(frozen=True)
class Bar:
    """The least that a measure may be, in each case that `applies` picks or in their geometric mean."""

    measure: Callable[[Result], float]
    least: float
    applies: Callable[[Case], bool] = lambda case: True
    on_average: bool = False

    def holds(self, measured: list[tuple[Case, Result]]) -> bool:
        values = [self.measure(result) for case, result in measured if self.applies(case)]
        return (statistics.geometric_mean(values) if self.on_average else min(values)) >= self.least


def speedup(result: Result) -> float:
    return result.peer_seconds / result.seconds


def share(result: Result) -> float:
    return result.limit_seconds / result.seconds


def on_gpu(case: Case) -> bool:
    return case.device == "cuda"


def on_cpu(case: Case) -> bool:
    return case.device == "cpu"


@dataclasses.dataclass(frozen=True)
class Target:
    workload: str
    words: str = ""
    bars: tuple[Bar, ...] = ()
    peer: str = "PyTorch"


def beats(workload: str, times: float, peer: str = Target.peer) -> Target:
    return Target(workload, "Level" if times == LEVEL else f"{times}×", (Bar(speedup, times),), peer)


def streams(workload: str) -> Target:
    return Target(workload, "85%, and level", (Bar(share, 0.85), Bar(speedup, LEVEL)))


TARGETS = {
    "M1": beats("Voice detector, a minute of audio, host to host, GPU", 3),
    "M2": beats("Voice detector, a minute of audio, CPU", 2),
    "N1": Target("LSTM, batch 1, 128 units, 1875 steps, GPU", "3×, and 150%", (Bar(speedup, 3), Bar(share, 1.5))),
    "N2": beats("Bidirectional LSTMs of 256 and 1024 units, GPU", LEVEL),
    "N3": Target("LSTMs of 32 to 1024 units, batch 1 to 64, GPU"),
    "G1": Target("`tanh(a*b+a)*0.5-b`, compiled, 16384², GPU and CPU", "85%", (Bar(share, 0.85, on_gpu),)),
    "G2": beats("The odometry network, compiled, GPU", 3, "PyTorch's CUDA graph"),
    "X1": beats("Voice detector from ONNX, a window at a time, CPU", 3, "ONNX Runtime"),
    "X2": beats("ResNet-18 from ONNX, float16, GPU", 1.3, "PyTorch's CUDA graph"),
    "X3": beats("ResNet-18 and MiniLM from ONNX, CPU", LEVEL, "ONNX Runtime"),
    "F1": Target("Loading 2 GB to the GPU", peer="safetensors"),
    "P1": Target(
        "`x + x` on 256 elements, from Python",
        "1.7× on the GPU, 4× on the CPU",
        (Bar(speedup, 1.7, on_gpu), Bar(speedup, 4, on_cpu)),
    ),
    "S1": Target("A small program, from start to end"),
    "T1": Target("Pageable memory to the GPU, 64M elements", "75%", (Bar(share, 0.75),)),
    "T2": Target("The GPU to pageable memory", "70%", (Bar(share, 0.7),)),
    "T3": Target(
        "Casts on the GPU, 256M elements",
        "75%; 90% among five common dtypes",
        (Bar(share, 0.75, on_average=True), Bar(share, 0.9, lambda case: {case.dtype, case.target} <= set(COMMON))),
    ),
    "T4": Target("Permuted copies on the GPU", "80%", (Bar(share, 0.8),)),
    "T5": Target(
        "Casts and transposes on the CPU",
        "70% for casts, 2× for transposes",
        (Bar(share, 0.7, lambda case: not case.axes), Bar(speedup, 2, lambda case: bool(case.axes))),
    ),
    "O1": streams("Add, bias add and sums, 16384², GPU"),
    "O2": streams("Softmax and layer norm, GPU"),
    "O3": Target(
        "`x + x` on 256 elements, from C++",
        "83% on the GPU, 33% on the CPU",
        (Bar(share, 1 / 1.2, on_gpu), Bar(share, 1 / 3, on_cpu)),
    ),
    "O4": beats("Matmul, GPU", LEVEL),
    "O5": Target(
        "Adds, sums, norms and matmul, CPU",
        "1.2×; none under 0.9×",
        (Bar(speedup, 1.2, on_average=True), Bar(speedup, 0.9)),
    ),
}


def verdicts(results: dict[str, list[Result]]) -> Iterator[tuple[str, list[Result], bool]]:
    """Each row, its results, and whether it meets its target. Raises ValueError unless every case was measured."""
    for row, target in TARGETS.items():
        by_name = {result.case: result for result in results.get(row, [])}
        if missing := [case.name for case in ROWS[row] if case.name not in by_name]:
            raise ValueError(f"row {row} lacks {len(missing)} of its cases, such as {missing[0]}")
        measured = [(case, by_name[case.name]) for case in ROWS[row]]
        yield row, [result for _, result in measured], all(bar.holds(measured) for bar in target.bars)
