"""Row W1: MiniLM behind Triton on the CPU, from 32 clients, with Tenon and with ONNX Runtime as the runtime."""

import argparse
import asyncio
import itertools
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles
from typing import Any

import numpy as np
import onnxruntime
import tenon
import tritonclient.grpc.aio as triton
from accuracy import require_close
from exact_models import minilm, sentences
from host import peak_megabytes
from local_server import Server, serving
from zoo.folder import Arrays

CLIENTS = 32
LENGTHS = 8, 128
BATCHINGS = ["--max-batch=4", "--max-batch=32", "--max-batch=32 --pad"]
STARTS = {
    "Tenon": ["-m", "tenon.serve"],
    "ONNX Runtime": ["-c", "import sys, tenon.serve._command as c; sys.exit(c.main(backend='serving_peer'))"],
}


def as_inputs(arrays: Arrays) -> list[Any]:
    return [triton.InferInput(name, x.shape, "INT64").set_data_from_numpy(x) for name, x in arrays.items()]


async def load(server: Server, cases: list[tuple[Arrays, Any]], seconds: float) -> tuple[float, float]:
    """Requests a second, and the 99th percentile. Each client sends its next request once it has an answer."""
    latencies: list[float] = []
    requests = itertools.cycle([as_inputs(arrays) for arrays, _ in cases])
    async with triton.InferenceServerClient(server.addresses["grpc"]) as connection:
        answers = await asyncio.gather(*(connection.infer("model", next(requests)) for _ in range(2 * CLIENTS)))
        for answer, (_, expected) in zip(answers, cases, strict=False):
            require_close(answer.as_numpy("last_hidden_state"), expected, 1e-4)
        start = time.perf_counter()

        async def client() -> None:
            while (sent := time.perf_counter()) < start + seconds:
                await connection.infer("model", next(requests))
                latencies.append(time.perf_counter() - sent)

        await asyncio.gather(*(client() for _ in range(CLIENTS)))
        return len(latencies) / (time.perf_counter() - start), quantiles(latencies, n=100)[-1]


def peak_of_tree(process: int) -> float:
    """Of a process and its descendants."""
    children = (
        child for path in Path(f"/proc/{process}/task").glob("*/children") for child in path.read_text().split()
    )
    return peak_megabytes(process) + sum(peak_of_tree(int(child)) for child in children)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=6, help="of each turn; 6 by default")
    parser.add_argument("--turns", type=int, default=3, help="how many each side takes; 3 by default")
    parser.add_argument("--instances", type=int, default=tenon.thread_count(), help="by default one for each CPU")
    parser.add_argument("--threads", type=int, default=1, help="for each instance; 1 by default")
    arguments = parser.parse_args()
    options = "--device=cpu", f"--instances={arguments.instances}", f"--threads={arguments.threads}"

    random = np.random.default_rng(0)
    turns: dict[tuple[str, str], list[tuple[float, float, float]]] = {
        (side, batching): [] for batching in BATCHINGS for side in STARTS
    }
    with tempfile.TemporaryDirectory() as scratch:
        model = minilm(Path(scratch))
        requests = [sentences(random, 1, length) for length in random.integers(*LENGTHS, 2000, endpoint=True)]
        oracle = onnxruntime.InferenceSession(model)
        cases = [(x, oracle.run(None, x)[0] if i < 2 * CLIENTS else None) for i, x in enumerate(requests)]
        for _, (side, batching) in itertools.product(range(arguments.turns), turns):
            with serving(model, *options, *batching.split(), start=STARTS[side]) as server:
                rate, tail = asyncio.run(load(server, cases, arguments.seconds))
                turns[side, batching].append((rate, tail, peak_of_tree(server.process.pid)))

    print(f"{'Runtime':14}{'Batching':22}{'Requests/s':>11}{'Range':>12}{'p99 ms':>8}{'Peak MB':>9}")
    best = dict.fromkeys(STARTS, 0.0)
    for (side, batching), each in turns.items():
        rates, tails, peaks = zip(*each, strict=True)
        best[side] = max(best[side], median(rates))
        spread = f"{min(rates):.0f}-{max(rates):.0f}"
        print(f"{side:14}{batching:22}{median(rates):11.0f}{spread:>12}{median(tails) * 1e3:8.0f}{max(peaks):9.0f}")
    ours, theirs = best.values()
    print(f"W1: {ours / theirs:.2f}× ONNX Runtime {onnxruntime.__version__}, with each side's best batching")


if __name__ == "__main__":
    main()
