"""ONNX Runtime in Tenon's place behind Triton, with the same batching and padding."""

from collections.abc import Callable

import onnxruntime
from tenon.serve import _backend
from tenon.serve._batching import Arrays


class TritonPythonModel(_backend.TritonPythonModel):
    def load(self, device: str) -> Callable[[Arrays], Arrays]:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.settings.options["threads"]
        session = onnxruntime.InferenceSession(self.settings.path, options)
        names = [port.name for port in session.get_outputs()]
        return lambda inputs: dict(zip(names, session.run(None, inputs), strict=True))
