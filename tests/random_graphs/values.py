"""What the generator knows of a tensor.

A graph is built for a few scenarios at once. A scenario fixes every symbolic extent, and the values of the inputs
that decide shapes or branches. The other inputs get new values at every run.
"""

import math
from dataclasses import dataclass

import numpy as np

SCENARIOS = range(4)

F16, F32, F64, I32, I64, BOOL = map(np.dtype, ["float16", "float32", "float64", "int32", "int64", "bool"])
I8, I16, U8, U16, U32, U64 = map(np.dtype, ["int8", "int16", "uint8", "uint16", "uint32", "uint64"])
NARROW_FLOATS = (F32, F16)  # ONNX Runtime lacks float64 kernels for many operators.
FLOATS = (*NARROW_FLOATS, F64)
INTEGERS = (I32, I64)
NUMBERS = FLOATS + INTEGERS
ANY = (*NUMBERS, BOOL)


class Extent(tuple):
    """An integer, most often the length of an axis, as it is in each scenario."""

    @classmethod
    def of(cls, number):
        return number if isinstance(number, cls) else cls(number for _ in SCENARIOS)

    @classmethod
    def product(cls, extents):
        return cls(math.prod(extent[scenario] for extent in extents) for scenario in SCENARIOS)

    def map(self, function):
        return Extent(map(function, self))

    @property
    def is_fixed(self):
        return len(set(self)) == 1


ONE = Extent.of(1)
DYNAMIC = Extent.of(-1)  # It depends on the data, or on the trip of a loop.


def is_fixed(shape):
    return all(extent.is_fixed for extent in shape)


def is_filled(shape):
    """Whether it is empty in no scenario."""
    return min(Extent.product(shape)) > 0


def same(x):
    """Its dtype, shape and exactness, as `Builder.node` takes them for an output."""
    return x.dtype, x.shape, x.is_exact


def in_scenario(shape, scenario):
    return tuple(extent[scenario] for extent in shape)


@dataclass(frozen=True, eq=False)
class Value:
    """`is_exact` says that every correct runtime computes the same numbers, so that a discontinuity may read them.

    Exact floats are small multiples of 1/16, whose sums do not depend on their order.
    """

    name: str
    dtype: np.dtype
    shape: tuple[Extent, ...]
    is_exact: bool = True
    known: tuple[np.ndarray, ...] | None = None  # Its contents in each scenario, where shapes may depend on them.
    container: str = ""  # "sequence", "optional" or "optional sequence". The other fields then describe its tensors.

    @property
    def rank(self):
        return len(self.shape)


def exact_numbers(random, dtype, shape):
    if dtype == BOOL:
        return np.asarray(random.random(shape) < 0.5)
    if dtype in INTEGERS:
        return np.asarray(random.integers(-5, 6, shape), dtype)
    return np.asarray(random.integers(-40, 41, shape) / 16, dtype)
