"""Writes the figures of `./dev bench` into the docs, and draws the chart of docs/performance.md from that page."""

import argparse
import dataclasses
import re
import statistics
import sys
from pathlib import Path

import report
from report import Result
from targets import TARGETS, share, speedup, verdicts

DOCS = Path(__file__).resolve().parents[1] / "docs"
GENERATED = re.compile(r"(?<=<!-- benchmarks/publish.py writes from here -->\n).*(?=<!-- to here -->)", re.DOTALL)
HEADING = "| Row | Workload | Peer | Ratio | Least | Limit | Share of it | Target |\n" + "| --- " * 8 + "|"
MAX_LISTED_CASES = 4

type Rows = list[tuple[str, list[Result], bool]]


def summary_line(row: str, results: list[Result], is_met: bool) -> str:
    target = TARGETS[row]
    ratios = [speedup(result) for result in results if result.peer_seconds]
    shares = [share(result) for result in results if result.limit_seconds]
    cells = [
        row,
        target.workload + f", {len(results)} cases" * (len(results) > MAX_LISTED_CASES),
        target.peer if ratios else "",
        f"{statistics.geometric_mean(ratios):.2f}×" if ratios else "",
        f"{min(ratios):.2f}×" if len(ratios) > 1 else "",
        ", ".join(dict.fromkeys(f"*{result.limit}*" for result in results if result.limit)),
        f"{statistics.geometric_mean(shares):.0%}{f' (least {min(shares):.0%})' * (len(shares) > 1)}" if shares else "",
        target.words + ("" if is_met else ": **short**"),
    ]
    return f"| {' | '.join(cells)} |"


def summary_table(rows: Rows) -> str:
    return "\n".join([HEADING, *(summary_line(*row) for row in rows), ""])


def case_table(rows: Rows) -> str:
    lines = [report.line(row, each) for row, results, _ in rows if len(results) <= MAX_LISTED_CASES for each in results]
    machines = sorted({result.machine for _, results, _ in rows for result in results})
    return "\n".join([report.HEADING, *lines, "", *(f"Measured on {machine}." for machine in machines), ""])


@dataclasses.dataclass(frozen=True)
class Bar:
    label: str
    ratio: float
    peer: str
    is_short: bool


def bars_in(page: str) -> list[Bar]:
    """One for each line of its tables that has a ratio."""
    lines = re.findall(r"^\| ([A-Z]\d) \| (.*?) \| (.*?) \| ([\d.]+)× \|(.*)", page.replace("`", ""), re.MULTILINE)
    return [Bar(f"{work} ({row})", float(ratio), peer, "**short**" in rest) for row, work, peer, ratio, rest in lines]


def draw(bars: list[Bar], path: Path) -> None:
    from matplotlib import pyplot  # The tables need none of the peers' environment.

    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tenon", "font.size": 9})
    figure, axes = pyplot.subplots(figsize=(11, 0.22 * len(bars) + 0.8), layout="constrained")
    for place, bar in enumerate(bars):
        axes.barh(place, bar.ratio - 1, left=1, color="tab:orange" if bar.is_short else "tab:blue")
        words = f"{bar.ratio:.2f}× {bar.peer}{', short of its target' * bar.is_short}"
        axes.annotate(words, (max(bar.ratio, 1), place), (4, 0), textcoords="offset points", va="center")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.set(xlim=(0.4, 32), ylim=(len(bars) - 0.3, -0.7), xlabel="Tenon's ratio to its peer; further right is better")
    axes.set_xticks([0.5, 1, 2, 4, 8], ["0.5×", "level", "2×", "4×", "8×"])
    axes.set_yticks(range(len(bars)), [bar.label for bar in bars])
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def rewrite(page: Path, text: str) -> None:
    page.write_text(GENERATED.sub(lambda _: text, page.read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="?", help="what `./dev bench` wrote; without it, draw the chart")
    if results := parser.parse_args().results:
        try:
            rows = list(verdicts(report.load(results)))
        except ValueError as error:
            sys.exit(f"Cannot publish: {error}")
        rewrite(DOCS / "performance.md", summary_table(rows))
        rewrite(DOCS / "performance-ops.md", case_table(rows))
    draw(bars_in((DOCS / "performance.md").read_text()), DOCS / "performance.svg")


if __name__ == "__main__":
    main()
