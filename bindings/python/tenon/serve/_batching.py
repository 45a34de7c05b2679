"""Joins the requests that Triton hands over together, and parts their results."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._settings import Settings

type Arrays = dict[str, NDArray[Any]]


@dataclass
class Request:
    inputs: Arrays
    extents: dict[str, int] = field(default_factory=dict)  # Of the axes that have names.
    answer: Arrays | Exception | None = None

    @property
    def rows(self) -> int:
        return len(next(iter(self.inputs.values())))

    @property
    def row_shapes(self) -> tuple[tuple[int, ...], ...]:
        return tuple(x.shape[1:] for x in self.inputs.values())


def padded_shape(arrays: list[NDArray[Any]]) -> tuple[int, ...]:
    firsts, *others = zip(*(x.shape for x in arrays), strict=True)
    return sum(firsts), *map(max, others)


class Batcher:
    """`max_growth` is how many times larger padding may make a batch."""

    def __init__(self, run: Callable[[Arrays], Arrays], settings: Settings, max_growth: float) -> None:
        self._run = run
        self._settings = settings
        self._max_growth = max_growth

    def __call__(self, inputs: list[Arrays]) -> list[Arrays | Exception | None]:
        requests = [*map(Request, inputs)]
        for request in requests:
            try:
                self._admit(request)
            except ValueError as error:
                request.answer = error
        for batch in self._batches([request for request in requests if request.answer is None]):
            self._answer(batch)
        return [request.answer for request in requests]

    def _admit(self, request: Request) -> None:
        if (size := sum(x.nbytes for x in request.inputs.values())) > self._settings.max_request_bytes:
            raise ValueError(f"the request has {size} bytes, and the limit is {self._settings.max_request_bytes}")
        if self._settings.fillers is None:
            return
        # Padding would hide inputs that disagree from the model.
        for name, x in request.inputs.items():
            for axis, label in self._settings.signature.inputs[name].varying_axes().items():
                if x.shape[axis] == 0:
                    raise ValueError(f"axis {axis} of {name} is empty")
                if label and request.extents.setdefault(label, x.shape[axis]) != x.shape[axis]:
                    raise ValueError(f"{label} is {x.shape[axis]} in {name}, and {request.extents[label]} elsewhere")

    def _batches(self, requests: list[Request]) -> Iterator[list[Request]]:
        batch: list[Request] = []
        for request in sorted(requests, key=lambda request: request.row_shapes):
            if batch and not self._may_join(batch, request):
                yield batch
                batch = []
            batch.append(request)
        if batch:
            yield batch

    def _may_join(self, batch: list[Request], request: Request) -> bool:
        if not self._settings.max_batch:
            return False
        if self._settings.fillers is None:
            return request.row_shapes == batch[0].row_shapes
        if self._unnamed_extents(request) != self._unnamed_extents(batch[0]):
            return False
        columns = [[each.inputs[name] for each in (*batch, request)] for name in request.inputs]
        padded = sum(math.prod(padded_shape(arrays)) for arrays in columns)
        return padded <= self._max_growth * sum(x.size for arrays in columns for x in arrays)

    def _unnamed_extents(self, request: Request) -> list[int]:
        specs = self._settings.signature.inputs.items()
        axes = ((name, axis) for name, spec in specs for axis, label in spec.varying_axes().items() if not label)
        return [request.inputs[name].shape[axis] for name, axis in axes]

    def _answer(self, batch: list[Request]) -> None:
        """A batch that fails is halved, until the error belongs to one request."""
        try:
            if len(batch) == 1:
                batch[0].answer = self._run(batch[0].inputs)
            else:
                self._part(self._run({name: self._joined(name, batch) for name in batch[0].inputs}), batch)
        except Exception as error:
            if len(batch) == 1:
                batch[0].answer = error
            else:
                self._answer(batch[: len(batch) // 2])
                self._answer(batch[len(batch) // 2 :])

    def _joined(self, name: str, batch: list[Request]) -> NDArray[Any]:
        arrays = [request.inputs[name] for request in batch]
        joined = np.full(padded_shape(arrays), (self._settings.fillers or {}).get(name, 0), arrays[0].dtype)
        first = 0
        for x in arrays:
            joined[first:][*map(slice, x.shape)] = x
            first += len(x)
        return joined

    def _part(self, outputs: Arrays, batch: list[Request]) -> None:
        if any(len(y) != sum(request.rows for request in batch) for y in outputs.values()):
            raise ValueError("an output has no row for each row of the inputs")
        first = 0
        for request in batch:
            request.answer = {}
            for name, y in outputs.items():
                labels = self._settings.signature.outputs[name].shape[1:]
                kept = (slice(request.extents.get(label) if isinstance(label, str) else None) for label in labels)
                request.answer[name] = y[first : first + request.rows, *kept]
            first += request.rows
