"""Tenon: a small, fast tensor runtime whose backend is a string. Names and keywords follow the array API standard."""

from . import onnx as onnx
from ._arrays import asarray as asarray
from ._arrays import from_dlpack as from_dlpack
from ._compile import compile as compile
from ._core import *  # noqa: F403
from ._core import _version
from ._dtypes import DType as DType
from ._files import load as load
from ._files import save as save

__version__ = _version()

bool = DType.bool
int8, int16, int32, int64 = DType.int8, DType.int16, DType.int32, DType.int64
uint8, uint16, uint32, uint64 = DType.uint8, DType.uint16, DType.uint32, DType.uint64
float16, bfloat16, float32, float64 = DType.float16, DType.bfloat16, DType.float32, DType.float64
float8_e4m3fn, float8_e5m2 = DType.float8_e4m3fn, DType.float8_e5m2
