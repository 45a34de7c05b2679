"""Runs an ONNX model over a Ray Dataset. docs/deployment.md has an example."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import ray
from numpy.typing import NDArray

from .onnx import Model

__all__ = ["Predictor"]


class Predictor:
    """A class for `Dataset.map_batches`. Each worker loads the model once, for the GPU and the CPUs that Ray gave it.

    `source` is a path that every node can read, the model's bytes, or what `ray.put` made of those. The options are
    those of `tenon.onnx.Model`.
    """

    def __init__(self, source: "str | os.PathLike[str] | bytes | ray.ObjectRef[bytes]", **options: Any) -> None:
        given = ray.get_runtime_context().get_assigned_resources()
        options = {"device": "cuda" if given.get("GPU") else "cpu", "threads": int(given.get("CPU", 0)) or 1} | options
        self.model = Model(ray.get(source) if isinstance(source, ray.ObjectRef) else source, **options)

    def __call__(self, batch: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        """The columns that are named as inputs give way to the outputs, and the others pass through."""
        inputs = self.model.inputs
        outputs = self.model.run({name: column for name, column in batch.items() if name in inputs})
        kept = {name: column for name, column in batch.items() if name not in inputs}
        return kept | {name: np.asarray(y) for name, y in outputs.items()}
