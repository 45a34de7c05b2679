"""Rows V1 to V3, on models whose shapes change, and L1 and L2, on large ones. Each gives lines of a Markdown table."""

import dataclasses
import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np
import onnx_models
import run_weight_sizes
import torch
from accuracy import require_close
from cases import THREADS

HEADING = "| Row | Case | Tenon | Peer | Ratio |\n| --- | --- | --- | --- | --- |"


@dataclasses.dataclass
class Served:
    seconds: list[float]
    megabytes: float
    samples: Any


@dataclasses.dataclass
class Server:
    folder: Path
    environment: dict[str, str]

    def exported(self, name: str, export: Callable[[Path], Path]) -> Path:
        path = self.folder / f"{name}.onnx"
        return path if path.exists() else export(path)

    def minilm(self, dtype: torch.dtype = torch.float32) -> Path:
        return self.exported(f"minilm-{dtype}", lambda path: onnx_models.minilm(dtype).export(path))

    def serve(self, runtime: str, path: Path, workload: str, device: str = "cpu", threads: int = 1) -> Served:
        samples = self.folder / "samples-of-requests.npy"
        command = [sys.executable, Path(__file__).with_name("run_shapes.py"), runtime, path, device, threads, workload]
        printed = subprocess.check_output([*map(str, command), samples], env=self.environment)
        return Served(**json.loads(printed), samples=np.load(samples))

    def both(self, path: Path, workload: str, threads: int) -> tuple[Served, Served]:
        ours, theirs = (self.serve(runtime, path, workload, threads=threads) for runtime in ("tenon", "onnxruntime"))
        require_close(ours.samples, theirs.samples, 1e-4)
        return ours, theirs


def line(row: str, case: str, ours: float, theirs: float, unit: str) -> str:
    """The ratio is above 1 where Tenon takes less."""
    digits = ".0f" if unit == "MB" else ".3g"
    return f"| {row} | {case} | {ours:{digits}} {unit} | {theirs:{digits}} {unit} | {theirs / ours:.2f}× |"


def mixed_lengths_on_cpu(server: Server) -> Iterator[str]:
    for threads in sorted({1, min(4, THREADS)}):
        turns = [server.both(server.minilm(), "mixed", threads) for _ in range(3)]  # The host's speed drifts.
        for first, end in ((0, 10), (0, 150), (150, 300)):
            ours, theirs = (median(fmean(turn[side].seconds[first:end]) for turn in turns) * 1e3 for side in (0, 1))
            yield line(
                "V1", f"{threads} thread{'s' * (threads > 1)}, requests {first + 1} to {end}", ours, theirs, "ms"
            )


def mixed_lengths_on_gpu(server: Server) -> Iterator[str]:
    if not torch.cuda.is_available():
        print("V2: skipped for want of a GPU", file=sys.stderr)
        return
    path = server.minilm(torch.float16)
    mixed = server.serve("tenon", path, "mixed-long", "cuda")
    expected = server.serve("onnxruntime", server.minilm(), "mixed", threads=THREADS).samples
    require_close(mixed.samples[: len(expected)], expected, 2e-2)
    repeated = median(server.serve("tenon", path, "repeated", "cuda").seconds) * 1e3
    times = [seconds * 1e3 for seconds in mixed.seconds]
    yield line("V2", "The median of 1,000 requests", median(times), repeated, "ms")
    for first, end in ((10, 150), (150, 500), (500, 1000)):
        yield line("V2", f"The mean of requests {first + 1} to {end}", fmean(times[first:end]), repeated, "ms")
    warmed = server.serve("tenon", path, "warmed-up", "cuda").seconds
    yield line("V2", "The mean of requests 1 to 300, after a warm-up", fmean(warmed) * 1e3, repeated, "ms")
    yield f"| V2 | The worst request after the tenth | {max(times[10:]):.3g} ms | | |"


def peak_memory(server: Server) -> Iterator[str]:
    cnn = server.exported("cnn", lambda path: onnx_models.small_cnn().export(path))
    decoder = server.exported("decoder", lambda path: onnx_models.export_decoder(path, onnx_models.smollm2()))
    for case, path, workload in (
        ("MiniLM at batch 16, over 16 lengths", server.minilm(), "batches"),
        ("A small CNN, over 24 image sizes", cnn, "images"),
        ("SmolLM2-135M, decoding to 128 tokens", decoder, "decoding"),
    ):
        ours, theirs = server.both(path, workload, min(4, THREADS))
        yield line("V3", case, ours.megabytes, theirs.megabytes, "MB")


def graph_sizes(server: Server) -> Iterator[str]:
    command = [sys.executable, str(Path(__file__).with_name("run_graph_sizes.py"))]
    for kind, (small, large) in json.loads(subprocess.check_output(command, env=server.environment)).items():
        for stage, ours, tenfold in zip(("Loading", "The first run of"), large, small, strict=True):
            yield line("L1", f"{stage} {kind}", ours, 10 * tenfold, "s")


def weight_sizes(server: Server) -> Iterator[str]:
    """As many weights as BERT-base has, and ten times that."""
    path = server.folder / "weights.onnx"
    for layers in (26, 260):
        size = f"{run_weight_sizes.write_model(path, layers) / 1e6:,.0f} MB of weights"

        def run(runtime: str, layers: int = layers) -> Any:
            command = [sys.executable, run_weight_sizes.__file__, runtime, str(path), str(layers)]
            return json.loads(subprocess.check_output(command, env=server.environment))

        ours, theirs = np.median([[run("tenon"), run("onnxruntime")] for _ in range(3)], 0)
        yield line("L2", f"Loading {size}, and the first run", ours[0], theirs[0], "s")
        yield line("L2", f"Peak memory for {size}", ours[1], theirs[1], "MB")


ROWS = {
    "L1": graph_sizes,
    "L2": weight_sizes,
    "V1": mixed_lengths_on_cpu,
    "V2": mixed_lengths_on_gpu,
    "V3": peak_memory,
}
