"""Models that are published as ONNX files, and what ONNX Runtime's optimisers make of one. None needs PyTorch."""

import shutil

import onnx
import onnxruntime
from huggingface_hub import hf_hub_download

from . import samples
from .folder import ModelFolder

MINILM = "Xenova/all-MiniLM-L6-v2"


def piper(folder: ModelFolder) -> None:
    shutil.copyfile(hf_hub_download(*samples.PIPER), folder.model)
    folder.save_inputs(map(samples.piper_inputs, samples.PHONEMES))


def minilm(folder: ModelFolder) -> None:
    shutil.copyfile(hf_hub_download(MINILM, "onnx/model.onnx"), folder.model)
    folder.save_inputs(samples.bert_tokens(MINILM, batch) for batch in (samples.SENTENCES[:1], samples.SENTENCES[1:]))


def minilm_quantized(folder: ModelFolder) -> None:
    shutil.copyfile(hf_hub_download(MINILM, "onnx/model_quantized.onnx"), folder.model)


def minilm_float16(folder: ModelFolder) -> None:
    from onnxruntime.transformers.onnx_model import OnnxModel

    minilm(folder)
    model = OnnxModel(onnx.load(folder.model))
    # ONNX Runtime 1.24 cannot load the file if Pow is converted too.
    model.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True, op_block_list=["Pow"])
    model.save_model_to_file(str(folder.model))


def minilm_from_session(folder: ModelFolder) -> None:
    """The extended level is the highest whose file does not depend on the processor."""
    minilm(folder)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(folder.model)
    onnxruntime.InferenceSession(hf_hub_download(MINILM, "onnx/model.onnx"), options)


def minilm_from_optimizer(folder: ModelFolder, **fusions: bool) -> None:
    """`fusions` are attributes of FusionOptions. A higher `opt_level` gives the same operators, and needs PyTorch."""
    from onnxruntime.transformers import fusion_options, optimizer

    minilm(folder)
    options = fusion_options.FusionOptions("bert")
    vars(options).update(fusions)
    model = optimizer.optimize_model(str(folder.model), "bert", 12, 384, options, opt_level=0)
    model.save_model_to_file(str(folder.model))
