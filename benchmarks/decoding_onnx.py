"""Row D4: SmolLM2-135M from ONNX with its cache, decoding greedily token by token, beside ONNX Runtime on the CPU."""

import argparse
import contextlib
import dataclasses
import json
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from cases import THREADS
from cpu_models import fetch
from options import positive, thread_counts
from scoreboard import Scoreboard, select, shared_options
from turns import ONNXRUNTIME, TENON, Side, timing_of
from workers import Worker
from zoo.agreement import Criterion
from zoo.catalog import MODELS
from zoo.folder import ModelFolder

EXPORTS = "smollm2-torchscript", "smollm2-dynamo"
BOUND = dataclasses.replace(ONNXRUNTIME, name="ONNX Runtime, bound", options='{"bound": true}')
FLOAT16 = Criterion(0.5)  # The twins amplify rounding errors, to 0.14 after 24 tokens.


@dataclasses.dataclass(frozen=True)
class Case:
    model: str
    device: str
    threads: int
    depth: int  # The prompt's tokens.
    tokens: int  # In a turn.

    @property
    def name(self) -> str:
        return f"D4 {self.model} {'cuda' if self.device == 'cuda' else f'cpu:{self.threads}'} token at {self.depth}"

    def tenon(self, appends: bool) -> Side:
        options: dict[str, Any] = {"device": self.device} | ({"append_in_place": True} if appends else {})
        if self.device == "cpu":
            return dataclasses.replace(TENON, options=json.dumps(options))
        return dataclasses.replace(TENON, criterion=FLOAT16, options=json.dumps(options | {"precision": "float16"}))


def measure(case: Case, folder: ModelFolder, arguments: argparse.Namespace, board: Scoreboard) -> None:
    """The sides load at once, and run one at a time. ONNX Runtime gives the expected logits even if it is not timed."""
    peers = [ONNXRUNTIME, BOUND] if board.times_peer and case.device == "cpu" else []
    sides = [case.tenon(not arguments.no_append), *peers]
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        output = Path(scratch) / "logits.npy"
        rest = folder.model, folder.path / "inputs-0.npz", case.threads, case.depth, output
        workers = {
            side: stack.enter_context(Worker("run_decoder.py", side.runtime, side.options, *rest))
            for side in dict.fromkeys([ONNXRUNTIME, *sides])
        }
        versions, checked = {}, {}
        for side, worker in workers.items():
            with board.attempt(f"{case.name}, {side.name}"):
                versions[side] = worker.receive()["version"]
        first = {ONNXRUNTIME: workers[ONNXRUNTIME].ask("check")["first_seconds"]}
        expected = np.load(output)
        for side in filter(sides.__contains__, versions):
            with board.attempt(f"{case.name}, {side.name}"):
                first[side] = first.get(side) or workers[side].ask("check")["first_seconds"]
                checked[side] = side.criterion.require_output(np.load(output), expected)
        turns = [{side: workers[side].ask(str(case.tokens)) for side in checked} for _ in range(arguments.turns)]
    times = {side: [each for turn in turns for each in turn[side]["seconds"]] for side in sides if side in checked}
    timings = {
        side.name: timing_of(each, first[side], turns[-1][side]["megabytes"], checked[side], versions[side])
        for side, each in times.items()
    }
    note = f"mean {fmean(times[sides[0]]) * 1e3:.3g} ms" if sides[0] in times else ""
    board.add(case.name, timings, note + ", not in place" * arguments.no_append)


def main() -> None:
    parser = shared_options(__doc__)
    most = min(8, THREADS)
    parser.add_argument("--threads", type=thread_counts, default=f"1,{most}", help=f"by default 1,{most}")
    parser.add_argument("--depth", type=positive, help="the prompt's tokens; by default 32 on the CPU, 512 on the GPU")
    parser.add_argument("--tokens", type=positive, help="in a turn; by default 8 on the CPU, 32 on the GPU")
    parser.add_argument("--turns", type=positive, default=4, help="how many each side takes; 4 by default")
    parser.add_argument("--no-append", action="store_true", help="load Tenon's model without append_in_place")
    parser.add_argument("--model", type=Path, metavar="FOLDER", help="another decoder, laid out as the zoo's are")
    parser.add_argument("--export", action="store_true", help="make the models, and time nothing")
    arguments = parser.parse_args()
    places = [*(("cpu", threads, 32, 8) for threads in arguments.threads), ("cuda", most, 512, 32)]
    every = [
        Case(model, device, threads, arguments.depth or depth, arguments.tokens or tokens)
        for model in ([arguments.model.name] if arguments.model else EXPORTS)
        for device, threads, depth, tokens in places
    ]
    cases = select(parser, arguments, {case.name: case for case in every}).values()
    names = sorted({case.model for case in cases})
    folders = {names[0]: ModelFolder(arguments.model)} if arguments.model else fetch(names, MODELS)
    board = Scoreboard(arguments)
    for case in [] if arguments.export else cases:
        with board.attempt(case.name):
            measure(case, folders[case.model], arguments, board)
    board.finish()


if __name__ == "__main__":
    main()
