"""A case of the sweep: one ONNX node, its operands, and the ways to spell it in PyTorch."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

Shape = tuple[int, ...]
Tensor = Any
F16, BF16, F32, F64 = torch.float16, torch.bfloat16, torch.float32, torch.float64
BOOL, U8, I8, I32, I64 = torch.bool, torch.uint8, torch.int8, torch.int32, torch.int64
ONNX_TYPES = {F32: 1, U8: 2, I8: 3, I32: 6, I64: 7, BOOL: 9, F16: 10, F64: 11, BF16: 16}
DEFAULT_OPSET = 18


@dataclasses.dataclass(frozen=True)
class Operand:
    label: str
    dtype: Any
    draw: Callable[[], Tensor]
    is_constant: bool = False


@dataclasses.dataclass(frozen=True)
class Prepacked:
    """A spelling whose operands go through `pack` once, outside the timing. That may change only the constants."""

    pack: Callable[..., Sequence[Any]]
    run: Callable[..., Any]


Spelling = Callable[..., Any] | Prepacked


@dataclasses.dataclass(frozen=True)
class Case:
    op: str
    operands: Sequence[Operand | None]  # None is an optional input that is left out, and PyTorch is not given it.
    spellings: Sequence[Spelling]
    attributes: dict[str, Any]
    opset: int

    @property
    def name(self) -> str:
        given = [operand for operand in self.operands if operand]
        data = given[1] if self.op == "Where" else given[0]
        settings = [f"{key}={compact(value)}" for key, value in self.attributes.items()]
        return " ".join([self.op, compact(data.dtype), *filter(None, (each.label for each in given)), *settings])

    @property
    def is_random(self) -> bool:
        return self.op.startswith(("Random", "Bernoulli", "Multinomial"))


def compact(value: Any) -> str:
    return str(value).removeprefix("torch.").replace(" ", "")


def case(
    op: str, operands: Sequence[Operand | None], *spellings: Spelling, opset: int = DEFAULT_OPSET, **attributes: Any
) -> Case:
    return Case(op, operands, spellings, attributes, opset)


def label_of(shape: Shape) -> str:
    return "x".join(map(str, shape)) or "scalar"


def normal(shape: Shape, dtype: Any = F32) -> Operand:
    """Normal floats, or integers and booleans spread evenly."""
    if not dtype.is_floating_point:
        return uniform(shape, -100 if dtype.is_signed else 0, 2 if dtype == BOOL else 100, dtype)
    return Operand(label_of(shape), dtype, lambda: torch.randn(shape).to(dtype))


def uniform(shape: Shape, low: float, high: float, dtype: Any = F32) -> Operand:
    def draw() -> Tensor:
        if dtype.is_floating_point:
            return torch.empty(shape).uniform_(low, high).to(dtype)
        return torch.randint(int(low), int(high), shape).to(dtype)

    return Operand(label_of(shape), dtype, draw)


def distinct(shape: Shape, dtype: Any = F32) -> Operand:
    """A permutation, so that no result depends on how ties are broken."""
    return Operand(label_of(shape), dtype, lambda: torch.randperm(math.prod(shape)).reshape(shape).to(dtype))


def indices(shape: Shape, extent: int) -> Operand:
    return uniform(shape, 0, extent, I64)


def initializer(operand: Operand) -> Operand:
    return dataclasses.replace(operand, is_constant=True)


def weight(shape: Shape, dtype: Any = F32, fan_in: int = 1) -> Operand:
    return Operand(label_of(shape), dtype, lambda: (torch.randn(shape) * fan_in**-0.5).to(dtype), True)


def unlabelled(operand: Operand) -> Operand:
    return dataclasses.replace(operand, label="")


def constant(values: Any, dtype: Any = I64) -> Operand:
    return Operand(compact(values), dtype, lambda: torch.tensor(values, dtype=dtype), True)
