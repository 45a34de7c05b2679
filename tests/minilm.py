"""MiniLM, for the checks of other builds. They run it with tests/programs/run_model.cpp."""

from collections.abc import Callable
from pathlib import Path

import onnxruntime
import safetensors.numpy
from zoo.catalog import CACHE, MODELS
from zoo.folder import CASES, ModelFolder


def fetch() -> ModelFolder:
    return MODELS["minilm"].fetch(CACHE)


def require_agreement(run_model: Callable[[Path, Path, Path], object], scratch: Path) -> None:
    """With ONNX Runtime, on each set of inputs. `run_model` takes the model's, the inputs' and the outputs' files."""
    folder = fetch()
    session = onnxruntime.InferenceSession(folder.model)
    for case in CASES:
        inputs, outputs = (scratch / f"{name}-{case}.safetensors" for name in ("inputs", "outputs"))
        safetensors.numpy.save_file(folder.inputs(case), inputs)
        run_model(folder.model, inputs, outputs)
        results = safetensors.numpy.load_file(outputs)
        actual = [results[port.name] for port in session.get_outputs()]
        MODELS["minilm"].criterion.require(actual, session.run(None, folder.inputs(case)), f"case {case}")
