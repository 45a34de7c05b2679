"""Times Tenon beside its peer and the hardware's limit, case by case, and prints a table."""

import argparse
import dataclasses
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median, median_low

import changing_shapes
import cpu_rows
import numpy as np
import onnx_cases
import peer
import report
import script_rows
import torch
from cases import ROWS, THREADS, Case, M
from gpu_usage import with_pytorch_libraries
from host import cpu_name
from report import Sample
from timing import time_calls

# These rows print a table of their own.
LINE_ROWS = {**changing_shapes.ROWS, **cpu_rows.ROWS, **script_rows.ROWS}
ALL_ROWS = [*ROWS, *LINE_ROWS]


class Tenon:
    """The C++ side, which is one process for the whole run."""

    def __init__(self, program: Path, weights: Path, folder: Path) -> None:
        self.environment = with_pytorch_libraries() | {"PYTHONPATH": str(program.parents[1] / "bindings" / "python")}
        self.program = program
        self.files = {"weights": str(weights), "folder": str(folder)}
        pipe = subprocess.PIPE
        self.process = subprocess.Popen([program], stdin=pipe, stdout=pipe, text=True, env=self.environment)

    def measure(self, case: Case) -> Sample:
        if case.op == "startUp":
            return self.start_up(case.device)
        if case.op in ("pythonAdd", "load"):
            return self.from_python(case)
        assert self.process.stdin and self.process.stdout
        print(
            json.dumps({**dataclasses.asdict(case), "to": case.target, **self.files}),
            file=self.process.stdin,
            flush=True,
        )
        if not (answer := self.process.stdout.readline()):
            sys.exit(f"Tenon failed on {case.name}.")
        return Sample.parse(answer)

    def from_python(self, case: Case) -> Sample:
        script = str(Path(__file__).with_name("from_python.py"))
        command = [sys.executable, script, case.op, case.device, self.files["folder"], *map(str, case.shape)]
        return Sample.parse(subprocess.check_output(command, env=self.environment))

    def start_up(self, device: str) -> Sample:
        """The whole life of a small program's process."""
        command = [str(self.program.parents[1] / "examples" / "first-program"), device]
        return Sample(*time_calls(lambda: subprocess.run(command, capture_output=True, check=True), lambda: None), 0)

    def run_beside(self, name: str, *arguments: int) -> float:
        """The seconds that another program of the benchmarks prints."""
        command = [str(self.program.with_name(name)), *map(str, arguments)]
        return float(subprocess.check_output(command, env=self.environment))


class Limits:
    def __init__(self, tenon: Tenon) -> None:
        self.tenon = tenon
        self.rates: dict[str, float] = {}

    def seconds(self, case: Case) -> float:
        """The time that the case would take at its limit, or 0 if it has none."""
        if not case.limit:
            return 0
        if case.limit == "bare":
            return self.tenon.measure(dataclasses.replace(case, op="bareAdd")).seconds
        if case.limit == "launch":
            return self.tenon.run_beside("empty-launch")
        if case.limit == "cuDNN":
            return self.tenon.run_beside("cudnn-lstm", case.shape[0], case.shape[3])
        if case.limit == "memcpy":
            plain = Case("memcpy", "cpu", (64 * M,), threads=case.threads)
            return self.tenon.measure(plain).seconds * case.bytes / plain.bytes
        if case.limit not in self.rates:
            self.rates[case.limit] = peer.gpu_rate(case.limit)
            print(f"Limit: {case.limit} is {self.rates[case.limit] / 1e9:.1f} GB/s", file=sys.stderr)
        return case.bytes / self.rates[case.limit]


def describe_machine() -> str:
    gpu = (
        f"{torch.cuda.get_device_name()}, cuDNN {torch.backends.cudnn.version()}"
        if torch.cuda.is_available()
        else "no GPU"
    )
    return f"{THREADS} cores of {cpu_name()}; {gpu}; PyTorch {torch.__version__}"


def row_list(text: str) -> list[str]:
    rows = [row.strip().upper() for row in text.split(",")]
    if unknown := [row for row in rows if row not in ALL_ROWS]:
        raise argparse.ArgumentTypeError(f"no row is named {', '.join(unknown)}; the rows are {', '.join(ALL_ROWS)}")
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--rows", type=row_list, default=ALL_ROWS, help=f"some of {','.join(ALL_ROWS)}; by default all")
    parser.add_argument("--results", type=Path, help="the JSON file to merge into; by default one in the build folder")
    parser.add_argument("--bench", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--weights", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    path = options.results or options.bench.with_name("results.json")
    results = report.load(path)
    machine = describe_machine()
    lines: list[str] = []

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        np.save(folder / "samples.npy", np.random.default_rng(1).uniform(-0.3, 0.3, ROWS["M1"][0].shape).astype("f4"))
        tenon = Tenon(options.bench, options.weights, folder)
        limits = Limits(tenon)

        def measure(case: Case) -> report.Result:
            """The sides take turns where the host's speed matters, since that drifts."""

            def result(ours: Sample, theirs: float, bound: float = 0) -> report.Result:
                return report.Result(case.name, ours.seconds, theirs, case.limit, bound, machine, *ours[1:])

            if case.op in onnx_cases.OPS:
                return result(*onnx_cases.measure(case, folder, tenon.environment))
            ours, theirs, bounds = [], [], []
            for _ in range(1 if case.limit == "copy" or case.op in ("lstm", "load", "chain", "odometry") else 3):
                ours.append(tenon.measure(case))
                theirs.append(peer.measure(case, options.weights, folder) if case.has_peer else 0)
                bounds.append(limits.seconds(case))
            return result(median_low(ours), median(theirs), median(bounds))

        for row in options.rows:
            if row in LINE_ROWS:
                for line in LINE_ROWS[row](changing_shapes.Server(folder, tenon.environment)):
                    print(line, file=sys.stderr, flush=True)
                    lines.append(line)
                continue
            if row == "X1" and not onnx_cases.silero():
                print("X1: skipped, since TENON_TEST_DATA is not set", file=sys.stderr)
                continue
            cases = [case for case in ROWS[row] if case.device == "cpu" or torch.cuda.is_available()]
            print(
                f"{row}: {len(cases)} cases; {len(ROWS[row]) - len(cases)} skipped for want of a GPU", file=sys.stderr
            )
            merged = {result.case: result for result in results.get(row, [])}
            for case in cases:
                merged[case.name] = measure(case)
                results[row] = list(merged.values())
                report.save(path, results)
        tenon.process.communicate()
    print(report.table(results))
    if lines:
        print("", changing_shapes.HEADING, *lines, "", machine, sep="\n")


if __name__ == "__main__":
    main()
