"""What the command decides, and passes to each instance of the model."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._dtypes import NOT_IN_NUMPY
from ..onnx import Model, Port

type Extent = int | str | None


class SettingsError(ValueError):
    """The model cannot be served in that way."""


@dataclass(frozen=True)
class Spec:
    dtype: str
    shape: tuple[Extent, ...]

    @classmethod
    def of(cls, port: Port) -> Self:
        if port.is_sequence or port.is_optional or port.shape is None or port.dtype in (None, *NOT_IN_NUMPY):
            raise SettingsError(f"{port!r} is not a tensor of a known rank and of one of NumPy's dtypes")
        return cls(str(port.dtype), port.shape)

    def may_be_batched(self) -> bool:
        first, *others = self.shape or [1]
        return first is None or (isinstance(first, str) and first not in others)

    def varying_axes(self) -> dict[int, str | None]:
        """Those after the batch's, with their names."""
        return {axis: extent for axis, extent in enumerate(self.shape) if axis and not isinstance(extent, int)}


@dataclass(frozen=True)
class Signature:
    inputs: dict[str, Spec]
    outputs: dict[str, Spec]

    @classmethod
    def of(cls, model: Model) -> Self:
        return cls(*({name: Spec.of(port) for name, port in ports.items()} for ports in (model.inputs, model.outputs)))

    def unbatched(self) -> list[str]:
        """The inputs and outputs whose first axis cannot vary, or is also another of their axes."""
        return [name for name, spec in [*self.inputs.items(), *self.outputs.items()] if not spec.may_be_batched()]

    def names_a_batch(self) -> bool:
        """A first axis that varies may as well be time, and then requests must not be joined along it."""
        firsts = (str(spec.shape[0]) for spec in self.inputs.values())
        return not self.unbatched() and all("batch" in name.lower() for name in firsts)


@dataclass(frozen=True)
class Settings:
    path: str
    name: str
    signature: Signature
    devices: list[str]  # One for each instance.
    options: dict[str, Any]  # The model's.
    max_batch: int  # 0 if requests are never joined.
    max_delay_us: int
    fillers: dict[str, float] | None  # What inputs are padded with, if not 0. None if they are not padded.
    max_queue: int
    max_request_bytes: int

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.-]*", self.name, re.ASCII):
            raise SettingsError(f"the name {self.name!r} is not letters, digits, '_', '.' and '-'; pass another --name")
        if self.max_batch and (unbatched := self.signature.unbatched()):
            raise SettingsError(f"--max-batch needs a first axis that varies by itself, which {unbatched[0]} lacks")
        if self.fillers is not None:
            self._check_padding(self.fillers)

    def _check_padding(self, fillers: dict[str, float]) -> None:
        if not self.max_batch:
            raise SettingsError("--pad needs --max-batch")
        if unknown := fillers.keys() - self.signature.inputs.keys():
            raise SettingsError(f"--pad names {min(unknown)!r}, and the inputs are {', '.join(self.signature.inputs)}")
        for input_name, value in fillers.items():
            dtype = np.dtype(self.signature.inputs[input_name].dtype)
            with np.errstate(invalid="ignore"):
                if dtype.kind != "f" and np.array(value).astype(dtype) != value:
                    raise SettingsError(f"--pad cannot fill {input_name} with {value:g}, since it is {dtype}")
        padded = {name for spec in self.signature.inputs.values() for name in spec.varying_axes().values() if name}
        for output, spec in self.signature.outputs.items():
            for axis, name in spec.varying_axes().items():
                if name not in padded:
                    raise SettingsError(f"--pad cannot trim axis {axis} of {output}, which has no input axis's name")


@dataclass(frozen=True)
class Endpoints:
    host: str
    http_port: int
    grpc_port: int
    metrics_port: int
