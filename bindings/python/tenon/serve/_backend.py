"""An instance of the model, as Triton's Python backend runs it: each in a process of its own."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import triton_python_backend_utils as triton

from .. import empty
from ..onnx import Model
from ._batching import Arrays, Batcher
from ._settings import Settings

# A CPU gains little from a larger batch, so it has little to spend on padding.
MAX_GROWTH_ON_CPU = 1.1
MAX_GROWTH_ON_GPU = 2.0


class TritonPythonModel:
    def load(self, device: str) -> Callable[[Arrays], Arrays]:
        model = Model(self.settings.path, device, **self.settings.options)
        return lambda inputs: {name: np.asarray(y) for name, y in model.run(inputs).items()}

    def initialize(self, arguments: dict[str, str]) -> None:
        self.settings: Settings = pickle.loads(Path(arguments["model_repository"], "settings.pickle").read_bytes())
        device = empty(0, device=self.settings.devices[int(arguments["model_instance_name"].split("_")[0])]).device
        growth = MAX_GROWTH_ON_CPU if device == "cpu" else MAX_GROWTH_ON_GPU
        self.batcher = Batcher(self.load(device), self.settings, growth)

    def execute(self, requests: list[Any]) -> list[Any]:
        return [*map(self.response_to, requests, self.batcher([*map(self.inputs_of, requests)]))]

    def inputs_of(self, request: Any) -> Arrays:
        """The protocol gives a scalar one axis."""
        given = {tensor.name(): tensor.as_numpy() for tensor in request.inputs()}
        specs = self.settings.signature.inputs
        return {name: given[name] if spec.shape else given[name].reshape(()) for name, spec in specs.items()}

    def response_to(self, request: Any, answer: Arrays | Exception | None) -> Any:
        if isinstance(answer, dict):
            wanted = request.requested_output_names()
            return triton.InferenceResponse(
                [triton.Tensor(name, np.ascontiguousarray(answer[name])) for name in wanted]
            )
        is_the_clients = isinstance(answer, ValueError | IndexError | TypeError)
        code = triton.TritonError.INVALID_ARG if is_the_clients else triton.TritonError.INTERNAL
        return triton.InferenceResponse(error=triton.TritonError(str(answer), code))
