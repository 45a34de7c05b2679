"""Rows A1, E1, E2, D1 to D4, Q1 to Q4 and K1 for `run.py`. Each runs its script, and gives a Markdown table."""

import functools
import sys
from collections.abc import Callable, Iterator

import torch
from changing_shapes import Server, line
from cpu_rows import cases_of, mean_line
from turns import TENON

SCRIPTS = {
    "A1": "attention.py",
    **dict.fromkeys(["E1", "E2"], "gpu_models.py"),
    **dict.fromkeys(["D1", "D2", "D3", "Q2"], "decoding.py"),
    "D4": "decoding_onnx.py",
    **dict.fromkeys(["Q1", "Q4"], "quantized_products.py"),
    "Q3": "quantized_models.py",
    **dict.fromkeys(["K1-O", "K1-D", "K1-E"], "vulkan_rows.py"),
}


def lines(row: str, server: Server) -> Iterator[str]:
    has_gpu = torch.cuda.is_available()
    if not has_gpu and row not in ("D3", "D4", "Q2", "Q3"):
        print(f"{row}: skipped for want of a GPU", file=sys.stderr)
        return
    pairs = []
    for case in cases_of(server, SCRIPTS[row], f"^{row} " if has_gpu or row == "Q3" else f"^{row} .* cpu:"):
        if case["row"] != row:  # D1 and D2 come from the same runs.
            continue
        ours = case["timings"][TENON.name]["seconds"] * 1e3
        if case["peer_seconds"]:
            pairs.append((ours, case["peer_seconds"] * 1e3))
            yield line(row, case["case"], *pairs[-1], "ms")
        else:
            yield f"| {row} | {case['case']} | {ours:.3g} ms | | |"
    if pairs:
        yield mean_line(row, "beside the faster peer", pairs, "ms")


ROWS: dict[str, Callable[[Server], Iterator[str]]] = {row: functools.partial(lines, row) for row in SCRIPTS}
