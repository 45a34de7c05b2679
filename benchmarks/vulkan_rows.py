"""Row K1: the vulkan backend beside the cuda one, on the same card."""

import argparse
import contextlib
import dataclasses
import json
import subprocess
import tempfile
from pathlib import Path

import cases
import decoding
import gpu_cases
from gpu_models import Session
from options import positive
from report import Sample
from scoreboard import Scoreboard, select, shared_options
from turns import TENON, Timing, timing_of
from zoo.catalog import ROOT

PEER = "cuda"
DEVICES = {TENON.name: "vulkan", PEER: "cuda"}


def time_op(case: cases.Case, device: str, arguments: argparse.Namespace) -> Timing:
    request = dataclasses.asdict(case) | {"device": device, "to": case.target, "weights": "", "folder": ""}
    lines = f"{json.dumps(request)}\n" * arguments.turns
    answers = subprocess.check_output([arguments.decode.with_name("bench")], input=lines, text=True)
    samples = [*map(Sample.parse, answers.splitlines())]
    return timing_of([sample.seconds for sample in samples], 0, samples[-1].megabytes)


def time_token(case: decoding.Case, device: str, arguments: argparse.Namespace) -> Timing:
    report = decoding.in_tenon(dataclasses.replace(case, device=device), arguments)
    return timing_of(report["token_seconds"], report["first_token_seconds"], report["peak_megabytes"])


def time_model(case: gpu_cases.Case, device: str, arguments: argparse.Namespace) -> Timing:
    settings = argparse.Namespace(**vars(arguments) | {"device": device})
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        return Session(settings, arguments.board, Path(scratch), stack).timings_of(case)[0][TENON.name]


def main() -> None:
    parser = shared_options(__doc__)
    decode = ROOT / ("build/benchmarks/decode" if (ROOT / "dev").exists() else "benchmarks/decode")
    parser.add_argument("--turns", type=positive, default=3, help="how many each side takes; 3 by default")
    parser.add_argument("--cache", type=Path, default=ROOT / ".cache" / "k1", help="where the models are kept")
    parser.add_argument("--export", action="store_true", help="make the ONNX models, and time nothing")
    parser.set_defaults(decode=decode, repeats=4, patience=1200, device="cuda")
    arguments = parser.parse_args()

    decoders = decoding.cases_of({"1B": decoding.SHAPES["1B"]}, 8)
    networks = [case for case in gpu_cases.CASES if case.network in ("bert-base", "resnet-50")]
    every = {
        **{f"K1-O {case.name.removesuffix(', GPU')}": case for row in ("O1", "O2") for case in cases.ROWS[row]},
        **{f"K1-D 1B {case.dtype}": case for case in decoders if case.device == "cuda" and case.dtype != "Q4_K"},
        **{f"K1-E {case.network} {case.size}": case for case in networks},
    }
    chosen = select(parser, arguments, every)
    board = arguments.board = Scoreboard(arguments)
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        exports = argparse.Namespace(**vars(arguments) | {"export": True})
        if wanted := [case for case in chosen.values() if isinstance(case, gpu_cases.Case)]:
            Session(exports, board, Path(scratch), stack).prepare(wanted)

    def timing(case: object, device: str) -> Timing:
        if isinstance(case, cases.Case):
            return time_op(case, device, arguments)
        if isinstance(case, decoding.Case):
            return time_token(case, device, arguments)
        assert isinstance(case, gpu_cases.Case)
        return time_model(case, device, arguments)

    sides = list(DEVICES)[: 1 + board.times_peer]
    for name, case in {} if arguments.export else chosen.items():
        with board.attempt(name):
            board.add(name, {side: timing(case, DEVICES[side]) for side in sides})
    board.finish()


if __name__ == "__main__":
    main()
