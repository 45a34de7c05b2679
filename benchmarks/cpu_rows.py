"""Rows C1 to C3 for `run.py`. Each runs its script, which prints the details, and gives lines of a Markdown table."""

import functools
import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from changing_shapes import Server, line
from turns import ONNXRUNTIME, OPENVINO, TENON, TENON_BFLOAT16, Side

WORST_CASES = 5


def cases_of(server: Server, script: str, *options: str) -> Any:
    results = server.folder / "cases.json"
    command = [sys.executable, str(Path(__file__).with_name(script)), "--json", str(results), *options]
    if subprocess.run(command, env=server.environment, stdout=sys.stderr).returncode:
        sys.exit(f"{script} failed.")
    return json.loads(results.read_text())["cases"]


def mean_line(row: str, case: str, pairs: list[tuple[float, float]], unit: str) -> str:
    ours, theirs = map(geometric_mean, zip(*pairs, strict=True))
    return line(row, f"The geometric mean of {len(pairs)} cases, {case}", ours, theirs, unit)


def models(row: str, skipped: str, side: Side, peers: list[Side], server: Server) -> Iterator[str]:
    cases = cases_of(server, "cpu_models.py", "--skip", skipped)
    for peer in peers:
        beside = f"beside {'float32' if peer == TENON else peer.name}"
        pairs = []
        for case in cases:
            if peer.name in case["timings"]:
                ours, theirs = (case["timings"][each.name]["seconds"] * 1e3 for each in (side, peer))
                pairs.append((ours, theirs))
                threads = f"{case['threads']} thread{'s' * (case['threads'] > 1)}"
                yield line(row, f"{case['model']}, {threads}, {beside}", ours, theirs, "ms")
        if pairs:
            yield mean_line(row, beside, pairs, "ms")


def single_ops(server: Server) -> Iterator[str]:
    cases = cases_of(server, "op_sweep.py")
    pairs = [(case["tenon"] * 1e3, case["tenon"] * case["ratio"] * 1e3) for case in cases]
    yield mean_line("C3", "beside the faster peer", pairs, "ms")
    for case, pair in zip(cases[:WORST_CASES], pairs, strict=False):
        yield line("C3", case["name"], *pair, "ms")


ROWS: dict[str, Callable[[Server], Iterator[str]]] = {
    "C1": functools.partial(models, "C1", "C2", TENON, [ONNXRUNTIME, OPENVINO]),
    "C2": functools.partial(models, "C2", "C1", TENON_BFLOAT16, [TENON]),
    "C3": single_ops,
}
