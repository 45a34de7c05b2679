"""Rows E1 and E2: float16 models from ONNX on the GPU, beside torch.compile, frozen, as a CUDA graph."""

import argparse
import contextlib
import dataclasses
import os
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from cases import THREADS
from gpu_cases import CASES, Case
from gpu_usage import used_megabytes, with_pytorch_libraries
from options import positive
from scoreboard import Scoreboard, select, shared_options
from turns import TENON, Timing, timing_of
from workers import Worker
from zoo.agreement import Criterion
from zoo.catalog import ROOT

PEER = "torch.compile"
# A side's error may be so many times eager PyTorch's own in float16, or this much in any case.
ERROR_FACTOR, MIN_TOLERANCE = 4, 0.02
MATMUL_SIDE = 8192


def matmul_rate() -> float:
    """Floating-point operations a second, of cuBLAS in float16 on random values."""
    import peer
    import torch

    a, b, product = (torch.randn(MATMUL_SIDE, MATMUL_SIDE, dtype=torch.float16, device="cuda") for _ in range(3))
    spellings: peer.Spellings = [lambda: torch.matmul(a, b, out=product), lambda: torch.matmul(a, b.T, out=product)]
    return 2 * MATMUL_SIDE**3 / peer.fastest(spellings, "cuda")


@dataclasses.dataclass
class Session:
    arguments: argparse.Namespace
    board: Scoreboard
    scratch: Path
    stack: contextlib.ExitStack
    peers: dict[Case, tuple[Worker, str]] = dataclasses.field(default_factory=dict)  # With PyTorch's version.
    rate: float = 0

    @property
    def output(self) -> Path:
        return self.scratch / "output.npy"

    def prepare(self, cases: list[Case]) -> None:
        """Exports and compiles all at once. The peers' processes then wait for their turns."""
        cache, device = self.arguments.cache, self.arguments.device
        deadline = time.monotonic() + self.arguments.patience
        cache.mkdir(parents=True, exist_ok=True)
        missing: dict[str, list[str]] = {}
        for case in cases:
            if not (case.model(cache).exists() and case.reference(cache).exists()):
                missing.setdefault(case.network, []).append(case.name)
        # One thread each, also so that every process computes the same batch statistics.
        compile_threads = str(max(1, min(8, 2 * THREADS // len(cases))))
        environment = {"TORCHINDUCTOR_COMPILE_THREADS": compile_threads, **os.environ, "OMP_NUM_THREADS": "1"}

        def start(script: str, *arguments: object) -> Worker:
            return self.stack.enter_context(Worker(script, *arguments, environment=environment))

        exports = {network: start("gpu_networks.py", cache, device, *names) for network, names in missing.items()}
        compiled = cases if self.board.times_peer and not self.arguments.export else []
        peers = {case: start("run_compiled.py", case.name, device, self.output) for case in compiled}
        for network, worker in exports.items():
            with self.board.attempt(f"exporting {network}"), worker:
                worker.receive()
        for case, worker in peers.items():
            with self.board.attempt(f"compiling {case.name}"):
                self.peers[case] = worker, worker.receive(deadline - time.monotonic())["version"]

    def start_tenon(self, case: Case, profiled: int = 0) -> Worker:
        """With an empty kernel cache, so that its first run is a user's very first."""
        environment = with_pytorch_libraries() | {"TENON_CACHE_DIR": tempfile.mkdtemp(dir=self.scratch)}
        files = case.model(self.arguments.cache), case.inputs(self.arguments.cache)
        options = self.arguments.device, self.output, profiled
        worker = Worker("run_on_device.py", *files, *options, environment=environment)
        return self.stack.enter_context(worker)

    def timings_of(self, case: Case) -> tuple[dict[str, Timing], str]:
        """Each side's, and a note on Tenon's."""
        reference = np.load(case.reference(self.arguments.cache))
        criterion = Criterion(max(MIN_TOLERANCE, ERROR_FACTOR * float(reference["error"])))
        workers = {TENON.name: self.start_tenon(case)} | ({PEER: self.peers[case][0]} if case in self.peers else {})
        checked: dict[str, Any] = {}
        for side, worker in workers.items():
            with self.board.attempt(f"{case.name}, {side}"):
                facts = worker.ask("check") | {"version": self.peers[case][1]} if side == PEER else worker.receive()
                error = criterion.require_output(np.load(self.output).astype(np.float32), reference["expected"])
                checked[side] = facts | {"error": error}
        turns = [{side: workers[side].ask("time")["seconds"] for side in checked} for _ in range(self.arguments.turns)]
        timings = {}
        for side, worker in workers.items():
            before = used_megabytes()
            worker.stop()
            if facts := checked.get(side):
                times, megabytes = [turn[side] for turn in turns], before - used_megabytes()
                timings[side] = timing_of(times, facts["first_seconds"], megabytes, facts["error"], facts["version"])
        note = ""
        if ours := timings.get(TENON.name):
            note = f"loads in {checked[TENON.name]['load_seconds']:.2f} s"
            if self.rate and case.name.startswith("E1"):
                note += f"; {reference['operations'] / ours.seconds / self.rate:.0%} of matmul"
        return timings, note

    def measure(self, case: Case) -> None:
        self.board.add(case.name, *self.timings_of(case))

    def profile(self, case: Case) -> None:
        with self.start_tenon(case, self.arguments.profile) as worker:
            self.board.note("\n".join([f"{case.name}:", *worker.receive()["lines"]]))


def extra_case(text: str) -> Case:
    case = Case.parse(text.replace(":", " "))
    if case.batch < 1 or not any((each.network, each.length > 0) == (case.network, case.length > 0) for each in CASES):
        raise argparse.ArgumentTypeError("must be like resnet-50:8 or bert-base:4x256")
    return case


def main() -> None:
    parser = shared_options(__doc__)
    parser.add_argument("--case", type=extra_case, action="append", default=[], help="one more, as bert-base:4x256")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--turns", type=positive, default=5, help="how many each side takes; 5 by default")
    parser.add_argument("--profile", type=positive, nargs="?", const=12, metavar="N", help="print Tenon's top kernels")
    parser.add_argument("--patience", type=positive, default=1200, metavar="S", help="drop peers that compile longer")
    parser.add_argument("--cache", type=Path, default=ROOT / ".cache" / "gpu-models", help="where the exports are kept")
    parser.add_argument("--export", action="store_true", help="make the models, and time nothing")
    arguments = parser.parse_args()
    cases = list(select(parser, arguments, {case.name: case for case in CASES + arguments.case}).values())
    board = Scoreboard(arguments)
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        session, start = Session(arguments, board, Path(scratch), stack), time.perf_counter()
        session.prepare(cases)
        print(f"Prepared in {time.perf_counter() - start:.0f} s", flush=True)
        timed = [] if arguments.export else cases
        if arguments.device == "cuda" and any(case.name.startswith("E1") for case in timed):
            with board.attempt("the card's matmul rate"):
                session.rate = matmul_rate()
                board.note(f"The card multiplies float16 at {session.rate / 1e12:.0f} TFLOP/s")
        for step in [session.measure, session.profile] if arguments.profile else [session.measure]:
            for case in timed:
                with board.attempt(case.name):
                    step(case)
    board.finish()


if __name__ == "__main__":
    main()
