"""The options, the printed table and the JSON file that the scripts of most rows share."""

import argparse
import contextlib
import dataclasses
import json
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from gpu_usage import card_name
from host import cpu_name
from turns import TENON, Timing

EARLIER = " (earlier)"
HEADING = f"{'Row':5}{'Case':41} {'Side':29}{'Median ms':>10}{'Spread':>8}{'First ms':>10}{'Peak MB':>9}{'Error':>7}"


def describe_host() -> str:
    return f"{cpu_name()}; {card_name()}"


def shared_options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression to look for in 'ROW CASE'")
    parser.add_argument("--skip", choices=["peer"], help="time Tenon alone; its results are still checked")
    parser.add_argument("--peer-times", type=Path, metavar="FILE", help="skip the peer, and show it from this --json")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results there")
    parser.add_argument("--list", action="store_true", help="print the cases' names, and time nothing")
    return parser


def select[Case](parser: argparse.ArgumentParser, arguments: Any, cases: dict[str, Case]) -> dict[str, Case]:
    """The cases that the filter finds. `--list` prints them and exits."""
    try:
        chosen = {name: case for name, case in cases.items() if re.search(arguments.filter, name)}
    except re.error as error:
        parser.error(f"the filter is not a regular expression: {error}")
    if not chosen:
        parser.error(f"no case matches {arguments.filter}; --list prints their names")
    if arguments.list:
        print(*chosen, sep="\n")
        parser.exit()
    return chosen


@dataclasses.dataclass(frozen=True)
class Result:
    row: str
    case: str
    timings: dict[str, Timing]
    note: str

    @property
    def peer_seconds(self) -> float | None:
        return min((each.seconds for side, each in self.timings.items() if side != TENON.name), default=None)

    @property
    def ratio(self) -> float | None:
        ours = self.timings.get(TENON.name)
        return self.peer_seconds / ours.seconds if ours and self.peer_seconds else None

    def lines(self) -> Iterator[str]:
        for side, each in self.timings.items():
            remarks = [f"{self.ratio:.2f}×" if self.ratio else "", self.note] if side == TENON.name else []
            error = f"{each.error:.0e}" if each.error else "-"
            yield (
                f"{self.row:5}{self.case:41} {side:29}{each.seconds * 1e3:10.4g}{each.spread:8.1%}"
                f"{each.first_seconds * 1e3:10.1f}{each.megabytes:9.0f}{error:>7}  {'; '.join(filter(None, remarks))}"
            ).rstrip()


def summary(results: Iterable[Result]) -> Iterator[str]:
    rows: dict[str, dict[str, float]] = {}
    for result in results:
        if result.ratio:
            rows.setdefault(result.row, {})[result.case] = result.ratio
    for row, ratios in rows.items():
        worst = min(ratios, key=ratios.__getitem__)
        mean = f"{geometric_mean(ratios.values()):.2f}× the faster peer over {len(ratios)} cases"
        yield f"{row}: {mean}; least {ratios[worst]:.2f}×, {worst}"


class Scoreboard:
    """Prints and saves each result as it comes, so that a run that is cut short leaves what it has."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.path: Path | None = arguments.json
        self.times_peer = not (arguments.skip or arguments.peer_times)
        self.host = describe_host()
        self.results: list[Result] = []
        self.failures: list[str] = []
        self.notes: list[str] = []
        self.earlier: dict[str, dict[str, Timing]] = {}
        print(self.host, flush=True)
        if arguments.peer_times:
            self.read_peers(arguments.peer_times)
        print(HEADING, flush=True)

    def read_peers(self, path: Path) -> None:
        saved = json.loads(path.read_text())
        if saved["host"] != self.host:
            self.note(f"No peer is shown, since {path.name} was measured on another host: {saved['host']}")
            return
        self.note(f"The peers were not timed in this run. Their times are from {path.name}.")
        for case in saved["cases"]:
            peers = {side: Timing(**each) for side, each in case["timings"].items() if side != TENON.name}
            self.earlier[f"{case['row']} {case['case']}"] = {
                side.removesuffix(EARLIER) + EARLIER: each for side, each in peers.items()
            }

    def add(self, name: str, timings: dict[str, Timing], note: str = "") -> None:
        """A name is the row, a space and the case."""
        row, _, case = name.partition(" ")
        if timings:
            self.results.append(Result(row, case, timings | self.earlier.get(name, {}), note))
            print(*self.results[-1].lines(), sep="\n", flush=True)
            self.save()

    def note(self, text: str) -> None:
        self.notes.append(text)
        print(text, flush=True)
        self.save()

    @contextlib.contextmanager
    def attempt(self, what: str) -> Iterator[None]:
        """Whatever a runtime raises, the other sides and cases still run."""
        try:
            yield
        except Exception as error:
            self.failures.append(f"Failed: {what}: {type(error).__name__}: {error}")
            print(self.failures[-1], flush=True)
            self.save()

    def save(self) -> None:
        if self.path:
            cases = [dataclasses.asdict(each) | {"peer_seconds": each.peer_seconds} for each in self.results]
            saved = {"host": self.host, "cases": cases, "notes": self.notes, "failures": self.failures}
            self.path.write_text(json.dumps(saved, indent=1))

    def finish(self) -> None:
        sides = {side: each.version for result in self.results for side, each in result.timings.items()}
        versions = "; ".join(f"{side} {version}" for side, version in sides.items() if version)
        print("", *summary(self.results), versions, sep="\n", flush=True)
        if self.failures:
            sys.exit(f"{len(self.failures)} failed.")
