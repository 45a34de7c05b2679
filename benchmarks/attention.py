"""Row A1: attention beside PyTorch's cuDNN and flash kernels, and Tenon's memory at long lengths."""

import argparse
import dataclasses
import functools
import time
from collections.abc import Callable
from typing import Any

import peer
import tenon
import torch
from gpu_usage import kernel_seconds, used_megabytes
from options import positive
from scoreboard import Scoreboard, select, shared_options
from timing import median_seconds
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention
from turns import TENON, timing_of
from zoo.agreement import Failure

SHAPES = "1,12,128,64", "32,12,512,64", "1,6,1500,64", "4,32,4096,128"
LONG_SHAPES = "1,32,8192,128", "1,32,32768,128"
TOLERANCES = {"float16": 2e-2, "bfloat16": 0.15, "float32": 1e-3}
BACKENDS = {"PyTorch, cuDNN": SDPBackend.CUDNN_ATTENTION, "PyTorch, flash": SDPBackend.FLASH_ATTENTION}
FLOAT32_BACKENDS = {"PyTorch, efficient": SDPBackend.EFFICIENT_ATTENTION}  # The others take only 16 bits.
CALLS = 20  # In a turn.

Call = Callable[[], Any]


@dataclasses.dataclass(frozen=True)
class Case:
    shape: tuple[int, ...]
    causal: bool
    dtype: str
    device: str

    def draw(self) -> list[torch.Tensor]:
        batch, heads, length, width, key_heads = (*self.shape, self.shape[1])[:5]
        torch.manual_seed(0)
        options = {"dtype": getattr(torch, self.dtype), "device": self.device}
        return [torch.randn(batch, count, length, width, **options) for count in (heads, key_heads, key_heads)]

    def wait(self) -> None:
        if self.device == "cuda":
            torch.cuda.synchronize()

    def in_pytorch(self, backend: Any, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
        with sdpa_kernel(backend):
            return scaled_dot_product_attention(q, k, v, is_causal=self.causal, enable_gqa=q.shape[1] != k.shape[1])

    def in_tenon(self, *operands: tenon.Tensor) -> Any:
        return tenon.attention(*operands, causal=self.causal)

    def expected(self, operands: list[torch.Tensor]) -> torch.Tensor:
        """In float32, and an item at a time, since all the scores are kept."""
        items = zip(*(x.float().split(1) for x in operands), strict=True)
        return torch.cat([self.in_pytorch(SDPBackend.MATH, *item) for item in items])

    def require(self, result: Any, expected: torch.Tensor) -> float:
        actual = torch.from_dlpack(result)
        if (actual.shape, actual.dtype) != (expected.shape, getattr(torch, self.dtype)):
            raise Failure(f"it gives {actual.dtype} {list(actual.shape)}")
        error = float(((actual - expected).abs() / (expected.abs() + expected.square().mean().sqrt())).max())
        if not error <= TOLERANCES[self.dtype]:
            raise Failure(f"its error is {error:.1e}")
        return error

    def operations(self) -> float:
        batch, heads, length, width = self.shape[:4]
        return (2 if self.causal else 4) * batch * heads * length**2 * width


def first_call(case: Case, call: Call) -> tuple[Any, float, float]:
    """Its result, its seconds, and the memory that it takes. Both sides keep what they free, so that is the peak."""
    tenon.release_cached_memory(case.device)
    torch.cuda.empty_cache()
    case.wait()
    before, start = used_megabytes(), time.perf_counter()
    result = call()
    case.wait()
    return result, time.perf_counter() - start, used_megabytes() - before


def as_replay(case: Case, side: str, call: Call, operands: list[tenon.Tensor]) -> Call:
    if side != TENON.name:
        return peer.as_graph(call) if case.device == "cuda" else call
    compiled = tenon.compile(case.in_tenon)
    return functools.partial(compiled, *operands, out=compiled(*operands))


def device_seconds(call: Call) -> float:
    """The profiler can miss a launch, so each kernel counts at its mean, as often as a call launches it."""
    kernels = kernel_seconds(call, CALLS).values()
    return sum(sum(times) / len(times) * max(1, round(len(times) / CALLS)) for times in kernels)


def measure(name: str, case: Case, board: Scoreboard, turns: int, by_clock: bool) -> None:
    operands = case.draw()
    ours = [tenon.from_dlpack(x) for x in operands]
    expected = case.expected(operands)
    calls: dict[str, Call] = {TENON.name: functools.partial(case.in_tenon, *ours)}
    if board.times_peer:
        backends = FLOAT32_BACKENDS if case.dtype == "float32" else BACKENDS
        for side, backend in (backends if case.device == "cuda" else {"PyTorch": SDPBackend.FLASH_ATTENTION}).items():
            calls[side] = functools.partial(case.in_pytorch, backend, *operands)
    checked = {}
    for side, call in calls.items():
        with board.attempt(f"{name}, {side}"):
            result, first, megabytes = first_call(case, call)
            error = case.require(result, expected)
            del result
            calls[side] = as_replay(case, side, call, ours) if by_clock else call
            checked[side] = first, megabytes, error, tenon.__version__ if side == TENON.name else torch.__version__
    timer = functools.partial(median_seconds, wait=case.wait) if by_clock else device_seconds
    rounds = [{side: timer(calls[side]) for side in checked} for _ in range(turns)]
    timings = {side: timing_of([each[side] for each in rounds], *rest) for side, rest in checked.items()}
    rate = f"{case.operations() / timings[TENON.name].seconds / 1e12:.0f} TFLOP/s" if TENON.name in timings else ""
    board.add(name, timings, rate)


def measure_memory(name: str, case: Case, board: Scoreboard) -> None:
    """All the scores would not fit, so the check is of the last query, which sees every key."""
    q, k, v = case.draw()
    ours = [tenon.from_dlpack(x) for x in (q, k, v)]
    result, _, megabytes = first_call(case, lambda: case.in_tenon(*ours))
    expected = dataclasses.replace(case, causal=False).expected([q[:, :, -1:], k, v])
    case.require(torch.from_dlpack(result)[:, :, -1:], expected)
    board.note(f"{name}: Tenon takes {megabytes:.0f} MB, of which the result is {q.nbytes / 1e6:.0f}")


def shape_of(text: str) -> tuple[int, ...]:
    shape = tuple(map(positive, text.split(",")))
    if len(shape) not in (4, 5):
        raise argparse.ArgumentTypeError("must be BATCH,HEADS,LENGTH,WIDTH, and perhaps KEY_HEADS")
    return shape


def main() -> None:
    parser = shared_options(__doc__)
    parser.add_argument("--shape", type=shape_of, action="append", default=[], help="one more B,H,L,W[,KEY_HEADS]")
    parser.add_argument("--dtype", choices=TOLERANCES, default="float16")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--turns", type=positive, default=5, help="how many each side takes; 5 by default")
    parser.add_argument("--clock", action="store_true", help="time replays of a one-call graph by the host's clock")
    arguments = parser.parse_args()
    by_clock = arguments.clock or arguments.device == "cpu"

    def named(shape: tuple[int, ...], causal: bool, *remarks: str) -> tuple[str, Case]:
        name = " ".join(["A1", ",".join(map(str, shape)), arguments.dtype, "causal" if causal else "full", *remarks])
        return name, Case(shape, causal, arguments.dtype, arguments.device)

    shapes = [*map(shape_of, SHAPES), *arguments.shape]
    timed = dict(named(shape, causal, *["clock"] * by_clock) for shape in shapes for causal in (False, True))
    long = dict(named(shape_of(shape), True, "memory") for shape in LONG_SHAPES if arguments.device == "cuda")
    cases = select(parser, arguments, timed | long)
    board = Scoreboard(arguments)
    for name, case in cases.items():
        with board.attempt(name):
            if name in long:
                measure_memory(name, case, board)
            else:
                measure(name, case, board, arguments.turns, by_clock)
    board.finish()


if __name__ == "__main__":
    main()
