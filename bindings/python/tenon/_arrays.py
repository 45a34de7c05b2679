"""To and from other libraries' arrays."""

from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core
from ._core import Tensor
from ._dtypes import NOT_IN_NUMPY, DType

_HOST = (1, 0)  # As DLPack names it.


def storage_dtype(dtype: str) -> np.dtype[Any]:
    """NumPy's dtype of that name, or its unsigned integer of that size."""
    return np.dtype(("u2" if dtype == DType.bfloat16 else "u1") if dtype in NOT_IN_NUMPY else str(dtype))


def _placed(x: Tensor, dtype: DTypeLike | None, device: str | None, copy: bool | None) -> Tensor:
    result = x.to(device, dtype, copy=bool(copy))
    if copy is False and not result.shares_storage(x):
        raise ValueError(f"asarray: from {x.dtype} on {x.device} to {result.dtype} on {result.device} takes a copy")
    return result


def _capsule(x: Any, to_host: bool, copy: bool | None) -> Any:
    options = {"max_version": (1, 1), "copy": False if copy is False else None}
    place = tuple(x.__dlpack_device__())
    if to_host and place != _HOST:
        # A producer that cannot move its values says so with one of these, and then Tenon may be able to.
        with suppress(BufferError, NotImplementedError, TypeError, ValueError):
            return x.__dlpack__(stream=None, dl_device=_HOST, **options)
    stream = _core._dlpack_stream(place)
    try:
        return x.__dlpack__(stream=stream, **options)
    except TypeError:  # The standard's way to find a producer from before version 1.
        return x.__dlpack__(stream=stream)


def from_dlpack(x: Any, /, *, device: str | None = None, copy: bool | None = None) -> Tensor:
    """Shares the memory of any array that has `__dlpack__`. Its producer orders the current stream after its work.

    For the device "cpu", the producer is asked to move the values, so Tenon needs no backend for where they are.
    """
    if not isinstance(x, Tensor):
        x = _core._from_capsule(_capsule(x, device == "cpu", copy))
    return _placed(x, None, device, copy)


def asarray(
    x: Any, /, *, dtype: DTypeLike | None = None, device: str | None = None, copy: bool | None = None
) -> Tensor:
    """From an array, whose memory it shares if it can, or from numbers. Python's floats give float32."""
    is_numpy = isinstance(x, np.ndarray | np.generic)
    if hasattr(x, "__dlpack__") and not is_numpy:
        host = device if device == "cpu" else None  # Elsewhere, Tenon moves and casts in one pass.
        return _placed(from_dlpack(x, device=host, copy=False if copy is False else None), dtype, device, copy)

    array = np.array(x, copy=np._CopyMode.NEVER) if copy is False else np.asarray(x)
    if not is_numpy:
        device = device or _core.default_device()
        copy = True if copy is None and isinstance(x, int | float | list | tuple) else copy
        if dtype is None and array.dtype == np.float64 and isinstance(x, float | list | tuple):
            dtype = DType.float32
    if array.dtype.name not in DType:
        raise TypeError(f"asarray: Tenon has no dtype for {array.dtype}")
    plain = array.view(storage_dtype(array.dtype.name).newbyteorder(array.dtype.byteorder))
    usable = np.require(plain, plain.dtype.newbyteorder("="), ["ALIGNED"])
    if copy is False and array.size > 0 and not np.may_share_memory(usable, array):
        raise ValueError(f"asarray: an array of {array.dtype} with this alignment takes a copy")
    return _placed(_core._from_buffer(usable, array.dtype.name), dtype, device, copy)


def host_array(x: Tensor, copy: bool | None = None) -> NDArray[Any]:
    """For a tensor on the host. The floats that NumPy lacks come as their bits."""
    dtype = storage_dtype(x.dtype)
    if x.size == 0:
        return np.empty(x.shape, dtype)
    owner, address, is_read_only, strides = _core._lend(x, copy)
    layout = {"shape": x.shape, "strides": tuple(stride * dtype.itemsize for stride in strides), "typestr": dtype.str}
    interface = layout | {"data": (address, is_read_only), "version": 3}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner))


def to_numpy(x: Tensor, dtype: DTypeLike | None, copy: bool | None) -> NDArray[Any]:
    """`Tensor.__array__`."""
    if x.dtype in NOT_IN_NUMPY and dtype is None:
        raise TypeError(f"NumPy has no {x.dtype}; ask for a dtype, as in numpy.asarray(x, numpy.float32)")
    host = _placed(x, DType.float32 if x.dtype in NOT_IN_NUMPY else None, "cpu", copy)
    array = host_array(host, False if copy is False else None)
    return np.array(array, dtype, copy=np._CopyMode.NEVER) if copy is False else np.asarray(array, dtype)
