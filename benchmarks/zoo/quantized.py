"""Quantised forms of the float models, by ONNX Runtime's quantisers. None needs PyTorch or a download.

Each function takes a folder that has the float model's inputs, and writes the model.
"""

import importlib
import logging
from pathlib import Path
from typing import Any

import onnx
from onnxruntime import quantization

from .folder import CASES, Arrays, ModelFolder

logging.disable(logging.WARNING)  # The quantisers have a line for each node.


class Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, folder: ModelFolder) -> None:
        self.rest = map(folder.inputs, CASES)

    def get_next(self) -> Arrays | None:
        return next(self.rest, None)


def static(folder: ModelFolder, source: Path, form: str) -> None:
    """With uint8 activations and a scale for each output, which is ONNX Runtime's fastest kind on x86."""
    options = {"quant_format": quantization.QuantFormat[form], "activation_type": quantization.QuantType.QUInt8}
    quantization.quantize_static(source, folder.model, Calibration(folder), per_channel=True, **options)


def dynamic(folder: ModelFolder, source: Path, weights: str = "QInt8") -> None:
    """ONNX Runtime has ConvInteger only for unsigned weights, with one scale."""
    is_signed = weights == "QInt8"
    kind = quantization.QuantType[weights]
    quantization.quantize_dynamic(source, folder.model, per_channel=is_signed, reduce_range=is_signed, weight_type=kind)


def four_bits(folder: ModelFolder, source: Path, int8_activations: bool = False) -> None:
    module: Any = importlib.import_module("onnxruntime.quantization.matmul_nbits_quantizer")
    options = {"block_size": 32, "is_symmetric": int8_activations, "accuracy_level": 4 if int8_activations else None}
    quantizer = module.MatMulNBitsQuantizer(onnx.load(source), **options)
    quantizer.process()
    onnx.save(quantizer.model.model, folder.model)
