"""Results as they are stored, and as Markdown."""

import dataclasses
import json
import statistics
from pathlib import Path
from typing import NamedTuple


class Sample(NamedTuple):
    """One turn of Tenon's."""

    seconds: float
    spread: float  # The interquartile range, as a fraction of that.
    megabytes: float  # The peak of its tensors on the device, those that check the result included.

    @classmethod
    def parse(cls, line: str | bytes) -> "Sample":
        return cls(*map(float, line.split()))


@dataclasses.dataclass
class Result:
    case: str
    seconds: float
    peer_seconds: float  # 0 if there is no peer.
    limit: str
    limit_seconds: float  # Likewise.
    machine: str
    spread: float = 0
    megabytes: float = 0


Results = dict[str, list[Result]]


def load(path: Path) -> Results:
    stored = json.loads(path.read_text()) if path.exists() else {}
    return {row: [Result(**fields) for fields in results] for row, results in stored.items()}


def save(path: Path, results: Results) -> None:
    path.write_text(json.dumps(results, default=dataclasses.asdict, indent=1))


def duration(seconds: float) -> str:
    scale, unit = (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs") if seconds >= 1e-6 else (1e9, "ns")
    return f"{seconds * scale:.3g} {unit}"


HEADING = "| Row | Case | Tenon | Spread | Peak MB | Peer | Speed-up | Limit | Share of it |\n" + "| --- " * 9 + "|"


def line(row: str, result: Result) -> str:
    cells = [
        row,
        result.case,
        duration(result.seconds),
    ]
    cells += [f"{result.spread:.0%}" if result.spread else "", f"{result.megabytes:,.0f}" if result.megabytes else ""]
    peer = result.peer_seconds
    cells += [duration(peer), f"{peer / result.seconds:.2f}×"] if peer else ["", ""]
    cells += [f"*{result.limit}*", f"{result.limit_seconds / result.seconds:.0%}"] if result.limit else ["", ""]
    return f"| {' | '.join(cells)} |"


def summary(row: str, results: list[Result]) -> str:
    speedups = [result.peer_seconds / result.seconds for result in results if result.peer_seconds]
    shares = [result.limit_seconds / result.seconds for result in results if result.limit_seconds]
    speedup = f"{statistics.geometric_mean(speedups):.2f}× ({min(speedups):.2f}×)" if speedups else ""
    share = f"{statistics.geometric_mean(shares):.0%} ({min(shares):.0%})" if shares else ""
    return f"| {row} | Geometric mean (least) of {len(results)} | | | | | {speedup} | | {share} |"


def table(results: Results) -> str:
    """In a longer row, cases with no peer count in the summary alone."""
    lines = [HEADING]
    for row, cases in sorted(results.items()):
        lines += [line(row, result) for result in cases if result.peer_seconds or len(cases) == 1]
        if len(cases) > 2:
            lines.append(summary(row, cases))
    machines = sorted({result.machine for cases in results.values() for result in cases})
    return "\n".join([*lines, "", *machines])
