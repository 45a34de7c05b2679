"""Runs ONNX models on any backend."""

from ._core import _Model as Model
from ._core import _Port as Port

__all__ = ["Model", "Port"]
