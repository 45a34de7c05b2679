"""Writes the table and the chart of docs/performance.md, from a results file that has every row."""

import argparse
import re
import statistics
import sys
from pathlib import Path

import report
from report import Result
from targets import TARGETS, share, speedup, verdicts

DOCS = Path(__file__).resolve().parents[1] / "docs"
GENERATED = re.compile(r"(?<=<!-- benchmarks/publish.py writes from here -->\n).*(?=<!-- to here -->)", re.DOTALL)

type Rows = list[tuple[str, list[Result], bool]]


def speedups(results: list[Result]) -> list[float]:
    return [speedup(result) for result in results if result.peer_seconds]


def shares(results: list[Result]) -> list[float]:
    return [share(result) for result in results if result.limit_seconds]


def figures(values: list[float], form: str) -> str:
    """Each of a few values, or the geometric mean and the least of more."""
    if len(values) <= 4:
        return ", ".join(map(form.format, values))
    return f"{form.format(statistics.geometric_mean(values))} (least {form.format(min(values))})"


def table(rows: Rows) -> str:
    lines = ["| Row | Workload | Tenon | Speed-up | Speed, of the limit | Target |", "| --- " * 6 + "|"]
    for row, results, is_met in rows:
        times = ", ".join(report.duration(result.seconds) for result in results) if len(results) <= 4 else ""
        limits = ", ".join(dict.fromkeys(f"*{result.limit}*" for result in results if result.limit))
        cells = [
            row,
            TARGETS[row].workload,
            times or f"{len(results)} cases",
            figures(speedups(results), "{:.2f}×"),
            f"{figures(shares(results), '{:.0%}')} of {limits}" if limits else "",
            TARGETS[row].words + ("" if is_met else ": **short**"),
        ]
        lines.append(f"| {' | '.join(cells)} |")
    machines = sorted({result.machine for _, results, _ in rows for result in results})
    chart = "![Each row's speed beside its peer's and its limit](performance.svg)"
    return "\n".join([*lines, "", chart, "", *(f"Measured on {machine}." for machine in machines), ""])


def draw(rows: Rows, path: Path) -> None:
    from matplotlib import pyplot  # The table needs none of the peers' environment.

    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tenon"})
    figure, axes = pyplot.subplots(figsize=(8, 7), layout="constrained")
    compared = {row: [result for result in results if result.peer_seconds] for row, results, _ in rows}
    compared = {row: results for row, results in compared.items() if results}
    ours = {row: statistics.geometric_mean(speedups(results)) for row, results in compared.items()}
    limits = {
        row: statistics.geometric_mean(result.peer_seconds / result.limit_seconds for result in results)
        for row, results in compared.items()
        if all(result.limit_seconds for result in results)
    }
    axes.barh(list(ours), list(ours.values()), label="Tenon")
    axes.scatter(list(limits.values()), list(limits), marker="|", s=200, color="black", label="The limit", zorder=3)
    axes.axvline(1, color="gray", linestyle="--", label="The peer")
    axes.set_xscale("log", base=2)
    axes.set(xlim=(0.5, None), xlabel="Times as fast as the peer, as a row's geometric mean")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=3)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="what `./dev bench` wrote")
    try:
        rows = list(verdicts(report.load(parser.parse_args().results)))
    except ValueError as error:
        sys.exit(f"Cannot publish: {error}")
    page = DOCS / "performance.md"
    page.write_text(GENERATED.sub(lambda _: table(rows), page.read_text()))
    draw(rows, DOCS / "performance.svg")


if __name__ == "__main__":
    main()
