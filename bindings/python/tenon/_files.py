import os
from collections.abc import Mapping
from typing import Any

from numpy.typing import DTypeLike

from . import _core
from ._arrays import asarray
from ._core import TensorFile

type Path = str | os.PathLike[str]


def load(source: Path | bytes, /, *, dtype: DTypeLike | None = None, device: str | None = None) -> Any:
    """The tensor of an npy file, or a dict of those in an npz, safetensors or GGUF file or an index of shards.

    `source` is a path, or the bytes of a file. `TensorFile` loads single tensors by name.
    """
    file = TensorFile(source)
    tensors = file.load_all(dtype=dtype, device=device)
    return tensors["arr_0"] if file.format == "npy" else tensors


def save(
    path: Path,
    tensors: Any,
    /,
    *,
    metadata: Mapping[str, str] | None = None,
    compress: bool = False,
    shard_bytes: int | None = None,
) -> None:
    """Saves an array, or a mapping of them, in the format that the path's ending names. An older file stays whole if
    it fails."""
    named = tensors if isinstance(tensors, Mapping) else {"arr_0": tensors}
    _core._save(path, {name: asarray(x) for name, x in named.items()}, dict(metadata or {}), compress, shard_bytes)
