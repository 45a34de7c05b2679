"""The files and the peers of the rows that run ONNX models."""

import os
import subprocess
import sys
from pathlib import Path
from statistics import median_low

import numpy as np
import onnx_models
import peer
import torch
from accuracy import require_close
from cases import Case
from report import Sample
from torch.fx.experimental.optimization import fuse

OPS = ("silero", "resnet18", "minilm")


def silero() -> Path | None:
    data = os.environ.get("TENON_TEST_DATA")
    return Path(data) / "silero" / "silero_vad.onnx" if data else None


def measure(case: Case, folder: Path, environment: dict[str, str]) -> tuple[Sample, float]:
    """Tenon's median turn, and the peer's seconds. Its result is checked against the peer's."""
    path = folder / f"{case.op}-{case.dtype}.onnx"
    if case.op == "silero":
        path = silero() or path
        inputs = {"input": torch.rand(1, 576) - 0.5, "state": torch.zeros(2, 1, 128), "sr": torch.tensor(16000)}
    else:
        dtype = getattr(torch, case.dtype)
        network = onnx_models.minilm() if case.op == "minilm" else onnx_models.seeded_classifier(case.op, dtype)
        inputs = network.draw(*case.shape)
        if not path.exists():
            network.export(path)
    np.savez(folder / "inputs.npz", **{name: x.numpy() for name, x in inputs.items()})

    def run(runtime: str) -> Sample:
        command = [sys.executable, Path(__file__).with_name("run_onnx.py"), runtime, path, case.device, case.threads]
        return Sample.parse(subprocess.check_output([*map(str, command), folder], env=environment))

    if case.device == "cpu":  # The sides take turns, since the host's speed drifts.
        turns = [(run("tenon"), run("onnxruntime").seconds) for _ in range(3)]
        ours, theirs = median_low(turn[0] for turn in turns), median_low(turn[1] for turn in turns)
        expected, tolerance = np.load(folder / "onnxruntime.npy"), 1e-4
    else:
        ours = run("tenon")
        plain, x = network.module.parts[0].to(case.device), inputs["x"].to(case.device)
        last = torch.channels_last
        forms = [(plain, x), (fuse(plain).to(memory_format=last), x.contiguous(memory_format=last))]
        theirs = peer.fastest([peer.as_graph(lambda f=f, x=x: f(x)) for f, x in forms], case.device)  # type: ignore[misc]
        expected, tolerance = plain(x).cpu().numpy(), 5e-2
    require_close(np.load(folder / "tenon.npy"), expected, tolerance)
    return ours, theirs
