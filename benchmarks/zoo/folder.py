"""A model on disk: its file, and two sets of inputs, whose shapes differ if the model allows."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

Arrays = dict[str, Any]
CASES = (0, 1)


@dataclasses.dataclass(frozen=True)
class ModelFolder:
    path: Path

    @property
    def model(self) -> Path:
        return self.path / "model.onnx"

    @property
    def float_model(self) -> Path:
        """What a quantised model was made from."""
        return self.path / "float.onnx"

    def inputs(self, case: int) -> Arrays:
        return dict(np.load(self.path / f"inputs-{case}.npz"))

    def save_inputs(self, cases: Iterable[Arrays]) -> None:
        for case, inputs in zip(CASES, cases, strict=True):
            np.savez(self.path / f"inputs-{case}.npz", **inputs)
