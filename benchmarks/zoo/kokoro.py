"""Kokoro, whole and in stages.

Its waveform is not a continuous function of its arithmetic. It takes the sine of a phase that sums the pitch over the
whole utterance, and then the angles of STFT bins that hold only rounding error. So each stage is also checked alone.
"""

import json
import shutil

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download

from . import samples
from .cuts import add_output, replace_with_input
from .folder import CASES, ModelFolder

KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
STYLE_SEED = 8  # Most random styles are so unlike a voice that the waveform goes far outside -1 to 1.


def whole(folder: ModelFolder) -> None:
    shutil.copyfile(hf_hub_download(KOKORO, "onnx/model.onnx"), folder.model)
    vocabulary = json.loads(samples.read(KOKORO, "tokenizer.json"))["model"]["vocab"]
    style = np.random.default_rng(STYLE_SEED).normal(0, 0.15, (1, 256)).astype(np.float32)
    voice = {"style": style, "speed": np.ones(1, np.float32)}
    lines = ([vocabulary[symbol] for symbol in f"${line}$"] for line in samples.PHONEMES)
    folder.save_inputs({"input_ids": np.array([ids]), **voice} for ids in lines)


def add_cuts(graph: onnx.GraphProto) -> dict[str, str]:
    """Makes three values outputs. Gives the name of the input that is to stand in for each."""
    [rounding] = (node for node in graph.node if node.op_type == "Round")
    [sine] = (node for node in graph.node if node.name.endswith("l_sin_gen/Sin"))
    [stft] = (node for node in graph.node if node.op_type == "STFT")
    cuts = {rounding.input[0]: "durations", sine.input[0]: "phases", stft.output[0]: "spectrum"}
    for value in cuts:
        add_output(graph, value)
    return cuts


def quantized(folder: ModelFolder) -> None:
    """In the stages of the float model, whose inputs the folder has."""
    model = onnx.load(hf_hub_download(KOKORO, "onnx/model_quantized.onnx"))
    for value, name in add_cuts(model.graph).items():
        replace_with_input(model.graph, value, name, folder.inputs(0)[name].ndim)
    onnx.save(model, folder.model)


def in_stages(folder: ModelFolder) -> None:
    """Cuts the graph at three values. Each becomes an output, and its readers take ONNX Runtime's as an input."""
    whole(folder)
    model = onnx.load(folder.model)
    graph = model.graph
    cuts = add_cuts(graph)

    session = onnxruntime.InferenceSession(model.SerializeToString())
    cases = [folder.inputs(case) for case in CASES]
    for inputs in cases:
        inputs.update(zip(cuts.values(), session.run(list(cuts), inputs), strict=True))
    for value, name in cuts.items():
        replace_with_input(graph, value, name, cases[0][name].ndim)
    onnx.save(model, folder.model)
    folder.save_inputs(cases)
