"""Runs ONNX models on any backend."""

from ._core import _Model as Model

__all__ = ["Model"]
