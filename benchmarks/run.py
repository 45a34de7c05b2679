"""Times Tenon beside its peer and the hardware's limit, case by case, and prints a table."""

import argparse
import dataclasses
import json
import os
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path
from statistics import median

import changing_shapes
import cpu_rows
import numpy as np
import onnx_cases
import peer
import report
import torch
import transformer_rows
from cases import ROWS, THREADS, Case, M

# These rows print a table of their own.
LINE_ROWS = {**changing_shapes.ROWS, **cpu_rows.ROWS, **transformer_rows.ROWS}
ALL_ROWS = [*ROWS, *LINE_ROWS]


class Tenon:
    """The C++ side, which is one process for the whole run."""

    def __init__(self, program: Path, weights: Path, folder: Path) -> None:
        # Both sides use PyTorch's cuDNN, cuBLAS and CUDA runtime.
        libraries = [str(path) for path in (Path(torch.__file__).parents[1] / "nvidia").glob("*/lib")]
        search = os.pathsep.join(filter(None, [*libraries, os.environ.get("LD_LIBRARY_PATH")]))
        package = str(program.parents[1] / "bindings" / "python")
        self.environment = {**os.environ, "LD_LIBRARY_PATH": search, "PYTHONPATH": package}
        self.program = program
        self.files = {"weights": str(weights), "folder": str(folder)}
        pipe = subprocess.PIPE
        self.process = subprocess.Popen([program], stdin=pipe, stdout=pipe, text=True, env=self.environment)

    def measure(self, case: Case) -> float:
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
        return float(answer)

    def from_python(self, case: Case) -> float:
        script = str(Path(__file__).with_name("from_python.py"))
        command = [sys.executable, script, case.op, case.device, self.files["folder"], *map(str, case.shape)]
        return float(subprocess.check_output(command, env=self.environment))

    def start_up(self, device: str) -> float:
        """The whole life of a small program's process."""
        command = [str(self.program.parents[1] / "examples" / "first-program"), device]
        return median(timeit.repeat(lambda: subprocess.run(command, capture_output=True, check=True), number=1))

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
            return self.tenon.measure(dataclasses.replace(case, op="bareAdd"))
        if case.limit == "launch":
            return self.tenon.run_beside("empty-launch")
        if case.limit == "cuDNN":
            return self.tenon.run_beside("cudnn-lstm", case.shape[0], case.shape[3])
        if case.limit == "memcpy":
            plain = Case("memcpy", "cpu", (64 * M,), threads=case.threads)
            return self.tenon.measure(plain) * case.bytes / plain.bytes
        if case.limit not in self.rates:
            self.rates[case.limit] = peer.gpu_rate(case.limit)
            print(f"Limit: {case.limit} is {self.rates[case.limit] / 1e9:.1f} GB/s", file=sys.stderr)
        return case.bytes / self.rates[case.limit]


def describe_machine() -> str:
    names = [line.partition(": ")[2] for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line]
    gpu = (
        f"{torch.cuda.get_device_name()}, cuDNN {torch.backends.cudnn.version()}"
        if torch.cuda.is_available()
        else "no GPU"
    )
    return f"{THREADS} cores of {next(iter(names), 'a CPU')}; {gpu}; PyTorch {torch.__version__}"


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
            if case.op in onnx_cases.OPS:
                return report.Result(case.name, *onnx_cases.measure(case, folder, tenon.environment), "", 0, machine)
            ours, theirs, bounds = [], [], []
            for _ in range(1 if case.limit == "copy" or case.op in ("lstm", "load", "chain", "odometry") else 3):
                ours.append(tenon.measure(case))
                theirs.append(peer.measure(case, options.weights, folder) if case.has_peer else 0)
                bounds.append(limits.seconds(case))
            return report.Result(case.name, median(ours), median(theirs), case.limit, median(bounds), machine)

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
