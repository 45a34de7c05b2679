"""Exports a PyTorch module with either exporter."""

import dataclasses
import warnings
from typing import Any

import torch

from .folder import ModelFolder

Tensors = dict[str, torch.Tensor]
EXPORTERS: dict[str, dict[str, Any]] = {
    "torchscript": {"dynamo": False, "opset_version": 17},
    "dynamo": {"dynamo": True, "external_data": False},
    "opset23": {"dynamo": True, "external_data": False, "opset_version": 23},
}


@dataclasses.dataclass
class Exportable:
    module: Any
    example: Tensors  # What is traced. An axis that is to be dynamic must be longer than 1 here.
    axes: dict[str, dict[int, str]]  # The dynamic axes of each input.
    outputs: list[str]
    cases: list[Tensors]

    def save(self, folder: ModelFolder, exporter: str) -> None:
        options = EXPORTERS[exporter] | {"input_names": list(self.example), "output_names": self.outputs}
        if options["dynamo"]:
            shapes = (dict.fromkeys(self.axes[name], torch.export.Dim.DYNAMIC) for name in self.example)
            options["dynamic_shapes"] = [tuple(shapes)]
        else:
            options["dynamic_axes"] = dict(self.axes)
        with warnings.catch_warnings(action="ignore"):  # The tracer warns of each shape that Python reads.
            torch.onnx.export(self.module, tuple(self.example.values()), folder.model, verbose=False, **options)
        folder.save_inputs({name: x.numpy() for name, x in case.items()} for case in self.cases)
