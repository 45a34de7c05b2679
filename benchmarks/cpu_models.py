"""Rows C1 and C2: common models from ONNX on the CPU, beside ONNX Runtime and OpenVINO, and in bfloat16."""

import argparse
import dataclasses
import functools
import importlib.util
import json
import re
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import geometric_mean

from cases import THREADS
from options import positive, thread_counts
from turns import ONNXRUNTIME, OPENVINO, TENON, TENON_BFLOAT16, Side, Timing, take_turns
from zoo import twins
from zoo.agreement import Failure
from zoo.catalog import CACHE, ROOT, TIMED_MODELS, Model
from zoo.folder import ModelFolder

TWINS = ROOT / "twins.tar.xz"
C2_MODELS = "resnet-50", "bert-base", "whisper-tiny-encoder"
# For each row, a side and what it is measured against.
COMPARISONS = ("C1", TENON, ONNXRUNTIME), ("C1", TENON, OPENVINO), ("C2", TENON_BFLOAT16, TENON)
HEADING = (
    f"{'Model':22}{'Threads':>7}  {'Side':16}{'Median ms':>10}{'Spread':>8}{'First ms':>10}{'Peak MB':>9}{'Error':>9}"
    "  Tenon's speed-up"
)


@dataclasses.dataclass(frozen=True)
class Result:
    model: str
    threads: int
    timings: dict[str, Timing]

    def ratio(self, side: Side, peer: Side) -> float | None:
        if side.name not in self.timings or peer.name not in self.timings:
            return None
        return self.timings[peer.name].seconds / self.timings[side.name].seconds

    def lines(self) -> Iterator[str]:
        ratios = {(side if peer == TENON else peer).name: self.ratio(side, peer) for _, side, peer in COMPARISONS}
        for name, each in self.timings.items():
            yield (
                f"{self.model:22}{self.threads:7}  {name:16}{each.seconds * 1e3:10.2f}{each.spread:8.1%}"
                f"{each.first_seconds * 1e3:10.1f}{each.megabytes:9.0f}{each.error:9.0e}"
                + (f"  {ratio:.2f}×" if (ratio := ratios.get(name)) else "")
            )


def summary(results: list[Result]) -> Iterator[str]:
    counts = sorted({result.threads for result in results})
    groups = [[count] for count in counts] + [counts] * (len(counts) > 1)
    for row, side, peer in COMPARISONS:
        for group in groups:
            ratios = {(each.model, each.threads): each.ratio(side, peer) for each in results if each.threads in group}
            if measured := {case: ratio for case, ratio in ratios.items() if ratio}:
                worst = min(measured, key=measured.__getitem__)
                threads = f"{' and '.join(map(str, group))} thread{'s' * (group != [1])}"
                mean = f"{geometric_mean(measured.values()):.2f}× {peer.name}{' in float32' * (peer == TENON)}"
                yield f"{row}, {threads}: {mean}; least {measured[worst]:.2f}×, {worst[0]}"


def fetch(names: list[str], catalog: dict[str, Model] = TIMED_MODELS) -> dict[str, ModelFolder]:
    """A model that is not in the cache is made from its twin in a bundle, and is otherwise exported."""
    models = [catalog[name] for name in names]
    if TWINS.exists() and (missing := [model for model in models if not (CACHE / model.name).exists()]):
        with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(THREADS) as pool:
            twins.unpack(TWINS, Path(scratch))
            from_twins = [
                dataclasses.replace(model, make=functools.partial(twins.fill, hollow))
                for model in missing
                if (hollow := Path(scratch) / model.name).exists()
            ]
            list(pool.map(lambda model: model.fetch(CACHE), from_twins))
    return {name: model.fetch(CACHE) for name, model in zip(names, models, strict=True)}


def sides_of(model: str, rows: list[str], peers: list[Side]) -> list[Side]:
    others = peers * ("C1" in rows) + [TENON_BFLOAT16] * ("C2" in rows and model in C2_MODELS)
    return [TENON, *others] if others or "C1" in rows else []


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Models: {', '.join(TIMED_MODELS)}")
    parser.add_argument("filter", nargs="?", default="", help="a regular expression to look for in the models' names")
    most = min(8, THREADS)
    parser.add_argument("--threads", type=thread_counts, default=f"1,{most}", help=f"by default 1,{most}")
    parser.add_argument("--turns", type=positive, default=5, help="how many each side takes; 5 by default")
    optional = "C1", "C2", ONNXRUNTIME.runtime, OPENVINO.runtime
    parser.add_argument("--skip", action="append", choices=optional, default=[], help="a row or a peer; may repeat")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results there")
    parser.add_argument("--export", action="store_true", help="make the models, for a bundle, and time nothing")
    arguments = parser.parse_args()
    rows = [row for row in ("C1", "C2") if row not in arguments.skip]
    peers = [peer for peer in (ONNXRUNTIME, OPENVINO) if peer.runtime not in arguments.skip]
    if OPENVINO in peers and "C1" in rows and not importlib.util.find_spec(OPENVINO.runtime):
        print("OpenVINO is left out, since it is not installed.", file=sys.stderr)
        peers.remove(OPENVINO)
    try:
        names = [name for name in TIMED_MODELS if re.search(arguments.filter, name)]
    except re.error as error:
        parser.error(f"the filter is not a regular expression: {error}")
    arguments.sides = {name: sides for name in names if (sides := sides_of(name, rows, peers))}
    if not arguments.sides:
        parser.error(f"nothing is left to run; C1 has {', '.join(TIMED_MODELS)}, and C2 has {', '.join(C2_MODELS)}")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    folders = fetch(list(arguments.sides))
    if arguments.export:
        return
    results: list[Result] = []
    failures: list[str] = []
    print(HEADING, flush=True)
    for threads in arguments.threads:
        for name, sides in arguments.sides.items():
            try:
                results.append(Result(name, threads, take_turns(folders[name], sides, threads, arguments.turns)))
                print(*results[-1].lines(), sep="\n", flush=True)
            except Failure as failure:
                failures.append(f"Failed: {name} with --threads {threads}: {failure}")
            if arguments.json:  # After each case, so that a run that is cut short leaves what it has.
                cases = [*map(dataclasses.asdict, results)]
                arguments.json.write_text(json.dumps({"cases": cases, "failures": failures}, indent=1))
    versions = {name: each.version for result in results for name, each in result.timings.items()}
    versions.pop(TENON_BFLOAT16.name, None)
    print("", *summary(results), "; ".join(map(" ".join, versions.items())), sep="\n", flush=True)
    if failures:
        sys.exit("\n".join(failures))


if __name__ == "__main__":
    main()
