"""What `pickle` calls. Stored pickles name the `rebuild` functions, so their names and parameters never change."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ._arrays import host_array, storage_dtype
from ._core import Tensor, _from_buffer, _Model

type Reduction = tuple[Callable[..., Any], tuple[Any, ...]]


def reduce_tensor(x: Tensor, protocol: int) -> Reduction:
    values = host_array(x.to("cpu")).ravel().view(np.uint8).data
    data = pickle.PickleBuffer(values) if protocol >= 5 else bytearray(values)
    return rebuild_tensor, (data, x.shape, str(x.dtype), x.device)


def rebuild_tensor(data: Any, shape: tuple[int, ...], dtype: str, device: str) -> Tensor:
    """On the host it shares `data`, and is read-only if that is."""
    values = np.require(np.frombuffer(data, storage_dtype(dtype)), requirements=["ALIGNED"])
    return _from_buffer(values.reshape(shape), dtype).to(device)


def _stamp_of(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


class Recipe:
    """The arguments that a model was made with."""

    def __init__(self, source: bytes | Path, folder: Path | None, **options: Any) -> None:
        self.source, self.options = source, options | {"folder": folder and folder.absolute()}
        if isinstance(source, Path):
            self.source, self.stamp = source.absolute(), _stamp_of(source)

    def reduce(self) -> Reduction:
        """A file travels as its bytes, since another machine may lack it. Its external data stays where it is."""
        if isinstance(self.source, bytes):
            return rebuild_model, (self.source, self.options)
        if _stamp_of(self.source) != self.stamp:
            raise pickle.PicklingError(f"{self.source} has changed since the model was loaded from it")
        return rebuild_model, (self.source.read_bytes(), self.options | {"folder": self.source.parent})


def rebuild_model(source: bytes, options: dict[str, Any]) -> _Model:
    return _Model(source, **options)
