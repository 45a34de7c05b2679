"""Rows Q1 and Q4: products with a 4-bit matrix beside the card's copy rate, and of 8-bit ones beside PyTorch."""

import argparse
import functools
from collections.abc import Callable
from typing import Any

import peer
import tenon
import torch
from options import positive
from scoreboard import Scoreboard, select, shared_options
from timing import median_seconds
from turns import TENON, timing_of
from zoo.agreement import Failure

GROUP = 32
PAST_CACHE_BYTES = 1e9  # A graph goes through so many bytes of distinct weights, twenty times what L2 holds.

Call = Callable[[], Any]


def error_of(result: Any, expected: torch.Tensor, tolerance: float) -> float:
    difference = torch.from_dlpack(result).double() - expected
    error = float((difference.abs() / (expected.abs() + expected.square().mean().sqrt())).max())
    if not error <= tolerance:
        raise Failure(f"its error is {error:.1e}")
    return error


def in_turns(calls: dict[str, Call], turns: int, count: int = 1) -> dict[str, list[float]]:
    rounds = [{side: median_seconds(f, wait=torch.cuda.synchronize) for side, f in calls.items()} for _ in range(turns)]
    return {side: [each[side] / count for each in rounds] for side in calls}


def copy_rate() -> float:
    source, target = (torch.zeros(2**30, dtype=torch.uint8, device="cuda") for _ in range(2))
    return float(2 * source.nbytes / median_seconds(lambda: target.copy_(source), wait=torch.cuda.synchronize))


def weight_only(name: str, board: Scoreboard, turns: int, rows: int, inputs: int, outputs: int) -> None:
    """Each product of a chain takes its rows from the result before, as a model's layers do, so no two overlap."""
    codes = torch.randint(0, 16, (outputs, inputs), dtype=torch.uint8, device="cuda")
    scales = ((torch.rand(outputs, inputs // GROUP, device="cuda") + 0.5) / (5 * inputs**0.5)).bfloat16().half()
    x = torch.randn(rows, inputs, device="cuda").bfloat16()
    expected = x.double() @ ((codes.double() - 8) * scales.repeat_interleave(GROUP, 1)).T
    first = tenon.QuantizedMatrix.from_codes(*map(tenon.from_dlpack, (codes, scales)), bits=4, group_size=GROUP)
    count = max(2, int(PAST_CACHE_BYTES / first.nbytes))
    matrices = [first.to("cuda") for _ in range(count)]

    def chain(product: Callable[[Any, Any], Any], weights: list[Any], y: Any) -> Any:
        for weight in weights:
            y = product(y.reshape((-1,))[: rows * inputs].reshape((rows, inputs)), weight)
        return y

    ours = tenon.from_dlpack(x.half())
    errors = {TENON.name: error_of(tenon.linear(ours, first), expected, 2e-3)}
    compiled = tenon.compile(functools.partial(chain, tenon.linear, matrices))
    calls: dict[str, Call] = {TENON.name: functools.partial(compiled, ours, out=compiled(ours))}
    if board.times_peer:
        packed = torch._convert_weight_to_int4pack(codes[:, ::2] << 4 | codes[:, 1::2], 8)
        terms = torch.stack([scales.T, torch.zeros_like(scales.T)], 2).bfloat16().contiguous()
        copies = [(packed.clone(), terms.clone()) for _ in range(count)]

        def product(y: torch.Tensor, weight: Any) -> torch.Tensor:
            return torch._weight_int4pack_mm(y, weight[0], GROUP, weight[1])

        errors["PyTorch"] = error_of(product(x, copies[0]), expected, 3e-2)
        calls["PyTorch"] = peer.as_graph(functools.partial(chain, product, copies, x))
    timings = {side: timing_of(times, 0, 0, errors[side]) for side, times in in_turns(calls, turns, count).items()}
    rate = copy_rate()
    share = first.nbytes / timings[TENON.name].seconds / rate
    board.add(name, timings, f"{share:.0%} of copy's {rate / 1e9:.0f} GB/s")


def eight_bits(name: str, board: Scoreboard, turns: int, dtype: str, size: int) -> None:
    if dtype == "int8":
        a, b = (torch.randint(-128, 128, (size, size), dtype=torch.int8, device="cuda") for _ in range(2))
        calls = {TENON.name: functools.partial(tenon.integer_matmul, *map(tenon.from_dlpack, (a, b.T)))}
        theirs, tolerance = functools.partial(torch._int_mm, a, b.T), 0.0
    else:
        a, b = (torch.randn(size, size, device="cuda").to(torch.float8_e4m3fn) for _ in range(2))
        one = torch.ones((), device="cuda")
        operands = map(tenon.from_dlpack, (a, b.T, one, one))
        calls = {TENON.name: functools.partial(tenon.scaled_matmul, *operands, dtype="bfloat16")}
        theirs, tolerance = functools.partial(torch._scaled_mm, a, b.T, one, one, out_dtype=torch.bfloat16), 1e-2
    if board.times_peer:
        calls["PyTorch"] = theirs
    expected = a.double() @ b.T.double()
    errors = {side: error_of(call(), expected, tolerance) for side, call in calls.items()}
    timings = {side: timing_of(times, 0, 0, errors[side]) for side, times in in_turns(dict(calls), turns).items()}
    board.add(name, timings, f"{2 * size**3 / timings[TENON.name].seconds / 1e12:.0f} TOP/s")


def shape_of(text: str) -> tuple[int, ...]:
    shape = tuple(map(positive, text.split(",")))
    if len(shape) != 3 or shape[1] % 128 or shape[2] % 8 or shape[2] < shape[1]:
        raise argparse.ArgumentTypeError("must be ROWS,INPUTS,OUTPUTS: multiples of 1, 128 and 8, and no fewer outputs")
    return shape


def main() -> None:
    parser = shared_options(__doc__)
    parser.add_argument("--shape", type=shape_of, action="append", default=[], help="one more ROWS,INPUTS,OUTPUTS")
    parser.add_argument("--turns", type=positive, default=5, help="how many each side takes; 5 by default")
    arguments = parser.parse_args()
    shapes = (1, 4096, 28672), (16, 4096, 28672), *arguments.shape
    cases: dict[str, Any] = {f"Q1 {','.join(map(str, shape))}": (weight_only, *shape) for shape in shapes}
    cases |= {f"Q4 {dtype} 8192": (eight_bits, dtype, 8192) for dtype in ("int8", "float8")}
    cases = select(parser, arguments, cases)
    board = Scoreboard(arguments)
    torch.manual_seed(0)
    for name, (measure, *case) in cases.items():
        with board.attempt(name):
            measure(name, board, arguments.turns, *case)
    board.finish()


if __name__ == "__main__":
    main()
