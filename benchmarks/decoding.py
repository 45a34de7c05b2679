"""Rows D1 to D3 and Q2: Llama-shaped decoders, a prompt and then token by token, beside llama.cpp's llama-bench."""

import argparse
import dataclasses
import json
import os
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import gguf_files
from cases import THREADS
from gguf_files import Shape
from gpu_usage import used_megabytes
from host import peak_megabytes
from options import positive
from scoreboard import Scoreboard, select, shared_options
from turns import TENON, timing_of
from zoo.agreement import Failure
from zoo.catalog import ROOT

PEER = "llama.cpp"
SHAPES = {
    "135M": Shape(30, 576, 9, 3, 1536, 49152),
    "1B": Shape(16, 2048, 32, 8, 8192, 128256),
    "8B": Shape(32, 4096, 32, 8, 14336, 128256),
}
POLL_SECONDS = 0.05


@dataclasses.dataclass(frozen=True)
class Case:
    """One run of each side, which gives both a token's time and a prompt's."""

    model: str
    shape: Shape
    device: str
    dtype: str
    threads: int
    prompt: int
    depth: int  # The tokens in the cache before the timed ones.
    tokens: int

    @property
    def is_quantized(self) -> bool:
        return self.dtype in gguf_files.SCALES

    def names(self) -> dict[str, str]:
        """Row Q2 is D1 and D3 in Q4_0. Q2+ has what else comes of the same runs, and Q4_K."""
        on_gpu = self.device == "cuda"
        what = f"{self.model} {self.dtype} {'cuda' if on_gpu else f'cpu:{self.threads}'}"
        rows = ("D1", "D2") if on_gpu else ("D3", "D3")
        if self.is_quantized:
            rows = ("Q2", "Q2+" if on_gpu else "Q2") if self.dtype == "Q4_0" else ("Q2+", "Q2+")
        return {
            "token": f"{rows[0]} {what} token at {self.depth}",
            "prompt": f"{rows[1]} {what} prompt of {self.prompt}",
        }


def cases_of(shapes: dict[str, Shape], threads: int) -> list[Case]:
    def quantized(model: str) -> list[str]:
        return ["Q4_0", "Q4_K"] if model == "1B" else ["Q4_0"] * all(n % 32 == 0 for n in shapes[model][1::3])

    on_gpu = [
        Case(model, shape, "cuda", dtype, threads, 512, 512, 64)
        for model, shape in shapes.items()
        for dtype in ("float16", *quantized(model))
    ]
    return on_gpu + [
        Case(model, shape, "cpu", dtype, threads, 128, 0, 16)
        for model, shape in shapes.items()
        for dtype in ("float16", "bfloat16", *quantized(model))
        if model != "8B"
    ]


def run_watched(command: list[object], device: str) -> tuple[Any, float]:
    """The JSON that a program prints, and its peak megabytes: the card's, or on the CPU its resident ones."""
    # A llama.cpp that sees a GPU would use it for prompts, and would not repack its weights for the CPU.
    environment = os.environ | ({"CUDA_VISIBLE_DEVICES": ""} if device == "cpu" else {})
    before = peak = used_megabytes()
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+", errors="replace") as errors:
        with subprocess.Popen([*map(str, command)], stdout=output, stderr=errors, env=environment) as process:
            while process.poll() is None:
                peak = max(peak, used_megabytes() if device != "cpu" else before + peak_megabytes(process.pid))
                time.sleep(POLL_SECONDS)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise Failure(f"it ended with status {process.returncode}: {errors.read()[-600:].strip()}")
        return json.load(output), peak - before


def in_tenon(case: Case, arguments: argparse.Namespace) -> Any:
    command = [arguments.decode, "--repeats", arguments.repeats]
    for option in ("shape", "device", "threads", "prompt", "depth", "tokens"):
        command += [f"--{option}", getattr(case, option)]
    if not case.is_quantized:
        report, megabytes = run_watched([*command, "--dtype", case.dtype], case.device)
        return report | {"peak_megabytes": megabytes, "version": ""}
    file = gguf_files.fetch(case.shape, case.dtype, arguments.cache)
    command += ["--gguf", file, "--dtype", "float32" if case.device == "cpu" else "float16"]
    report, megabytes = run_watched(command, case.device)
    share = (
        (report["peak_megabytes"] - report["idle_megabytes"] - report["cache_megabytes"]) * 1e6 / file.stat().st_size
    )
    return report | {"peak_megabytes": megabytes, "version": "", "note": f"; memory {share:.2f} of the file"}


def from_llama_bench(tests: Any, case: Case) -> dict[str, Any]:
    """In the form of Tenon's report. It ran with no warm-up, so each test's first sample is its first run."""
    report: dict[str, Any] = {"version": tests[0]["build_commit"]}
    if case.device == "cuda" and not all("CUDA" in test["backends"] and test["gpu_info"] for test in tests):
        raise Failure("it did not run on CUDA")
    for part, key in {"prompt": (case.prompt, 0, 0), "token": (0, case.tokens, case.depth)}.items():
        [test] = [test for test in tests if (test["n_prompt"], test["n_gen"], test["n_depth"]) == key]
        first, *rest = (nanoseconds / 1e9 / max(1, test["n_gen"]) for nanoseconds in test["samples_ns"])
        report |= {f"first_{part}_seconds": first, f"{part}_seconds": rest}
    return report


def in_llama_bench(case: Case, arguments: argparse.Namespace) -> Any:
    command = [arguments.llama_bench, "-m", gguf_files.fetch(case.shape, case.dtype, arguments.cache), "-o", "json"]
    command += ["-fa", 1, "-ngl", 999 if case.device == "cuda" else 0, "-t", case.threads]
    # It runs each test at each depth, which costs less than loading the model again.
    command += ["-p", case.prompt, "-n", case.tokens, "-d", f"0,{case.depth}" if case.depth else 0]
    tests, megabytes = run_watched([*command, "-r", arguments.repeats + 1, "--no-warmup"], case.device)
    return from_llama_bench(tests, case) | {"peak_megabytes": megabytes}


def measure(case: Case, arguments: argparse.Namespace, board: Scoreboard) -> None:
    sides = {TENON.name: in_tenon} | ({PEER: in_llama_bench} if board.times_peer else {})
    reports: dict[str, list[Any]] = {}
    for turn in range(arguments.turns if case.device == "cpu" else 1):  # The host's speed drifts.
        for side in list(reports if turn else sides):
            with board.attempt(f"{case.names()['token']}, {side}"):
                report = sides[side](case, arguments)
                reports.setdefault(side, []).append(report)
    for part, name in case.names().items():
        timings = {}
        for side, turns in reports.items():
            times, first = [each for turn in turns for each in turn[f"{part}_seconds"]], turns[0]
            timings[side] = timing_of(
                times, first[f"first_{part}_seconds"], first["peak_megabytes"], 0, first["version"]
            )
        ours, count = timings.get(TENON.name), case.prompt if part == "prompt" else 1
        note = reports[TENON.name][0].get("note", "") if ours else ""
        board.add(name, timings, f"{count / ours.seconds:,.0f} tokens/s{note}" if ours else "")


def shape_of(text: str) -> Shape:
    if len(extents := [*map(positive, text.split(","))]) != len(Shape._fields):
        raise argparse.ArgumentTypeError(f"must be {','.join(Shape._fields).upper()}")
    return Shape(*extents)


def main() -> None:
    parser = shared_options(__doc__)
    decode = ROOT / ("build/benchmarks/decode" if (ROOT / "dev").exists() else "benchmarks/decode")
    parser.add_argument("--decode", type=Path, default=decode, metavar="PATH", help="Tenon's program")
    parser.add_argument("--llama-bench", default=shutil.which("llama-bench"), metavar="PATH", help="if not on the PATH")
    parser.add_argument("--shape", type=shape_of, action="append", default=[], help="one more, as 2,128,2,1,256,512")
    parser.add_argument("--threads", type=positive, default=min(8, THREADS), help="8 by default")
    parser.add_argument("--repeats", type=positive, default=4, help="in a turn; 4 by default")
    parser.add_argument("--turns", type=positive, default=2, help="how many each side takes on the CPU; 2 by default")
    parser.add_argument("--cache", type=Path, default=ROOT / ".cache" / "gguf", help="where the GGUF files are kept")
    parser.add_argument("--export", action="store_true", help="write the GGUF files, and time nothing")
    arguments = parser.parse_args()
    every = cases_of(SHAPES | {str(shape): shape for shape in arguments.shape}, arguments.threads)
    chosen = select(parser, arguments, {name: case for case in every for name in case.names().values()})
    cases = list(dict.fromkeys(chosen.values()))
    board = Scoreboard(arguments)
    if board.times_peer and not (arguments.llama_bench or arguments.export):
        board.note("llama.cpp is left out, since llama-bench is not on the PATH, and --llama-bench was not given.")
        board.times_peer = False
    if board.times_peer or arguments.export:
        files = {(case.shape, case.dtype) for case in cases}
        with board.attempt("writing the GGUF files"), ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(lambda file: gguf_files.fetch(file[0], file[1], arguments.cache), files))
    for case in [] if arguments.export else cases:
        with board.attempt(case.names()["token"]):
            measure(case, arguments, board)
    board.finish()


if __name__ == "__main__":
    main()
