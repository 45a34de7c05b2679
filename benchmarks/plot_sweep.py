"""Draws the LSTM sweep of a results file."""

import argparse
from pathlib import Path

import report
from cases import ROWS
from matplotlib import pyplot


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="what `./dev bench --rows N3` wrote")
    parser.add_argument("picture", type=Path)
    options = parser.parse_args()
    results = {result.case: result for result in report.load(options.results)["N3"]}
    speedups: dict[int, dict[int, float]] = {}
    for case in ROWS["N3"]:
        _, batch, _, units = case.shape
        speedups.setdefault(batch, {})[units] = results[case.name].peer_seconds / results[case.name].seconds

    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tenon"})
    figure, axes = pyplot.subplots(figsize=(6, 4), layout="constrained")
    cells = [list(line.values()) for line in speedups.values()]
    axes.imshow(cells, cmap="Blues", norm="log", vmin=1, vmax=4 * max(map(max, cells)), aspect="auto")
    for row, line in enumerate(cells):
        for column, ratio in enumerate(line):
            axes.text(column, row, f"{ratio:.1f}×", ha="center", va="center")
    axes.set(title="Times as fast as PyTorch", xlabel="Units", ylabel="Batch")
    axes.set_xticks(range(len(cells[0])), map(str, speedups[1]))
    axes.set_yticks(range(len(cells)), map(str, speedups))
    figure.savefig(options.picture, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
