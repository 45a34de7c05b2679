"""What each row of the benchmarks measures."""

import dataclasses
import itertools
import math
import os
from collections.abc import Iterator

SIZES = {
    **{"bool": 1, "int8": 1, "int16": 2, "int32": 4, "int64": 8, "uint8": 1, "uint16": 2, "uint32": 4, "uint64": 8},
    **{"float16": 2, "bfloat16": 2, "float32": 4, "float64": 8, "float8_e4m3fn": 1, "float8_e5m2": 1},
}
COMMON = ("float32", "float16", "bfloat16", "uint8", "int8")
THREADS = len(os.sched_getaffinity(0))
M = 1 << 20


@dataclasses.dataclass(frozen=True)
class Case:
    op: str
    device: str
    shape: tuple[int, ...]
    dtype: str = "float32"
    to: str = ""  # The dtype that a copy makes; by default `dtype`.
    axes: tuple[int, ...] = ()  # A copy's permutation, or a sum's axes.
    threads: int = THREADS
    limit: str = ""  # What bounds it: see `Limits` in run.py.
    has_peer: bool = True

    @property
    def target(self) -> str:
        return self.to or self.dtype

    @property
    def name(self) -> str:
        parts = [self.op, self.dtype + (f"→{self.to}" if self.to else ""), "×".join(map(str, self.shape))]
        if self.axes:
            parts.append(f"axes {','.join(map(str, self.axes))}")
        # No count of threads, so that one host's results can be published from another.
        parts.append("GPU" if self.device == "cuda" else "1 thread" if self.threads == 1 else "all threads")
        return ", ".join(parts)

    @property
    def bytes(self) -> int:
        """Read plus written; for a transfer, on the host."""
        source, target = SIZES[self.dtype], SIZES[self.target]
        each = {"upload": source, "download": target, "sum": source, "add": 3 * source, "chain": 3 * source}.get(
            self.op, source + target
        )
        return each * math.prod(self.shape)


def streaming_ops(device: str, side: int, threads: int, limit: str) -> Iterator[Case]:
    for dtype in ("float32", "float16"):
        for op, axes in (("add", ()), ("biasAdd", ()), ("sum", (0,)), ("sum", (1,)), ("sum", (0, 1))):
            yield Case(op, device, (side, side), dtype, axes=axes, threads=threads, limit=limit)


def row_ops(device: str, rows: int, threads: int, limit: str) -> Iterator[Case]:
    for dtype, op in itertools.product(("float32", "float16"), ("softmax", "layerNorm")):
        yield Case(op, device, (rows, 1024), dtype, threads=threads, limit=limit)


def products(device: str, side: int, batch: int, threads: int) -> Iterator[Case]:
    for dtype, shape in itertools.product(("float32", "bfloat16"), ((side,) * 3, (batch, 64, 64, 64), (1, 4096, 4096))):
        yield Case("matmul", device, shape, dtype, threads=threads)


def host_copies(threads: int) -> Iterator[Case]:
    pairs = [("float32", other) for other in ("float16", "bfloat16", "uint8", "int32", "float64")]
    for source, target in [*pairs, *(pair[::-1] for pair in pairs)]:
        yield Case("copy", "cpu", (64 * M,), source, target, threads=threads, limit="memcpy")
    for dtype in ("float32", "float16", "uint8"):
        yield Case("copy", "cpu", (8192, 8192), dtype, axes=(1, 0), threads=threads, limit="memcpy")


def host_ops(threads: int) -> Iterator[Case]:
    yield from streaming_ops("cpu", 4096, threads, "")
    yield from row_ops("cpu", 16384, threads, "")
    yield from products("cpu", 1024 if threads == 1 else 2048, 1024, threads)


TEAMS = sorted({1, THREADS})
ROWS: dict[str, list[Case]] = {
    "M1": [Case("vad", "cuda", (60 * 16000,))],
    "M2": [Case("vad", "cpu", (60 * 16000,), threads=threads) for threads in TEAMS],
    # The shape is [steps, batch, directions, units], and there are as many inputs as units.
    "N1": [Case("lstm", "cuda", (1875, 1, 1, 128), limit="cuDNN")],
    "N2": [Case("lstm", "cuda", (100, 16, 2, 256)), Case("lstm", "cuda", (100, 64, 2, 1024))],
    "N3": [Case("lstm", "cuda", (100, 1 << batch, 1, 1 << units)) for units in range(5, 11) for batch in range(7)],
    "G1": [Case("chain", "cuda", (16384, 16384), limit="copy"), Case("chain", "cpu", (16384, 16384))],
    "G2": [Case("odometry", "cuda", (1, 10, 100))],
    # The shape is the batch, and an image's side or a text's length.
    "X1": [Case("silero", "cpu", (1, 576), threads=1)],
    "X2": [Case("resnet18", "cuda", (batch, 224), "float16") for batch in (1, 64)],
    "X3": [Case(op, "cpu", (1, size), threads=n) for op, size in (("resnet18", 224), ("minilm", 128)) for n in TEAMS],
    "F1": [Case("load", "cuda", (128, 8 * M), "float16")],
    "P1": [Case("pythonAdd", "cuda", (256,)), Case("pythonAdd", "cpu", (256,), threads=1)],
    "S1": [Case("startUp", "cpu", (2, 3), has_peer=False)],
    "T1": [
        Case("upload", "cuda", (64 * M,), source, target, limit="link in")
        for source, target in (("float32", ""), ("float32", "float16"), ("float64", "float32"), ("uint8", "float32"))
    ],
    "T2": [
        Case("download", "cuda", (64 * M,), source, target, limit="link out")
        for source, target in (("float32", ""), ("float16", "float32"))
    ],
    "T3": [
        Case("copy", "cuda", (256 * M,), source, target, limit="copy", has_peer={source, target} <= set(COMMON))
        for source, target in itertools.product(SIZES, SIZES)
    ],
    "T4": [
        Case("copy", "cuda", (16384, 16384), "float32", axes=(1, 0), limit="copy"),
        Case("copy", "cuda", (16384, 16384), "float16", axes=(1, 0), limit="copy"),
        Case("copy", "cuda", (256, 64, 112, 112), "float16", axes=(0, 2, 3, 1), limit="copy"),
        Case("copy", "cuda", (256, 512, 512, 3), "uint8", axes=(0, 3, 1, 2), limit="copy"),
    ],
    "T5": [case for threads in TEAMS for case in host_copies(threads)],
    "O1": list(streaming_ops("cuda", 16384, THREADS, "copy")),
    "O2": list(row_ops("cuda", 262144, THREADS, "copy")),
    "O3": [Case("tinyAdd", "cuda", (256,), limit="launch"), Case("tinyAdd", "cpu", (256,), threads=1, limit="bare")],
    "O4": list(products("cuda", 8192, 4096, THREADS)),
    "O5": [case for threads in TEAMS for case in host_ops(threads)],
}
