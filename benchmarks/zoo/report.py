"""Prints comparisons as a Markdown table, and writes that into docs/models.md."""

import re
from pathlib import Path

import numpy as np
from host import cpu_name

from .catalog import QUANTIZED_MODELS
from .compare import Comparison, Usage

PAGE = Path(__file__).resolve().parents[2] / "docs" / "models.md"
GENERATED = re.compile(r"(?<=<!-- ./dev models --publish writes from here -->\n).*(?=<!-- to here -->)", re.DOTALL)
TIMED_COLUMNS = [
    "Tenon, ms",
    "ORT, ms",
    "Speed-up",
    "Tenon's first run, ms",
    "ORT's first run, ms",
    "Tenon, MB",
    "ORT, MB",
]


def line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def header(timed: bool) -> str:
    columns = ["Model", "Error", *(TIMED_COLUMNS if timed else [])]
    return f"{line(columns)}\n{line(['---'] * len(columns))}"


def milliseconds(seconds: float) -> str:
    return np.format_float_positional(seconds * 1e3, precision=3, fractional=False, trim="-")


def latency(usage: Usage) -> str:
    low, median, high = np.quantile(usage.warm_seconds, [0.25, 0.5, 0.75])
    return f"{milliseconds(median)} ± {(high - low) / 2 / median:.0%}"


def row(name: str, result: Comparison) -> str:
    cells = [f"`{name}`", f"{result.error:.2f} of ORT's" if name in QUANTIZED_MODELS else f"{result.error:.1e}"]
    if result.tenon.warm_seconds:
        sides = result.tenon, result.onnxruntime
        ours, theirs = (np.median(side.warm_seconds) for side in sides)
        cells += [*map(latency, sides), f"{theirs / ours:.2f}×"]
        cells += [milliseconds(side.first_seconds) for side in sides]
        cells += [f"{side.megabytes:.0f}" for side in sides]
    return line(cells)


def publish(results: dict[str, Comparison], device: str, threads: int) -> None:
    version = next(iter(results.values())).onnxruntime.version
    setting = f"Measured on {cpu_name()} with `--device {device} --threads {threads}`, beside ONNX Runtime {version}."
    table = "\n".join([setting, "", header(True), *(row(name, result) for name, result in results.items()), ""])
    PAGE.write_text(GENERATED.sub(lambda _: table, PAGE.read_text()))
