"""How closely Tenon's outputs must agree with ONNX Runtime's."""

import dataclasses
from typing import Any

import numpy as np


class Failure(Exception):
    """A runtime could not run a model, or the two disagree."""


def largest_error(actual: Any, expected: Any) -> float:
    """Each difference is relative to the expected magnitude plus the root mean square of them all."""
    return float(np.max(np.abs(actual - expected) / (np.abs(expected) + np.sqrt(np.mean(expected**2)))))


@dataclasses.dataclass(frozen=True)
class Criterion:
    """Shapes, dtypes and integers must be equal, and the `largest_error` of floats within the tolerance."""

    tolerance: float
    # An operator whose rounding errors decide the outputs. ONNX Runtime goes on from Tenon's result of its one node.
    shared_operator: str | None = None

    def require(self, actual: list[Any], expected: list[Any], where: str) -> float:
        """Returns the largest error of any output."""
        errors = []
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            try:
                errors.append(self.require_output(*pair))
            except Failure as failure:
                raise Failure(f"output {index} of {where}: {failure}") from None
        return max(errors)

    def require_output(self, actual: Any, expected: Any) -> float:
        if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
            raise Failure(f"it is {actual.dtype}{list(actual.shape)}, not {expected.dtype}{list(expected.shape)}")
        if not expected.any() or not np.isfinite(expected).all():
            raise Failure("ONNX Runtime's is empty, all zeros or not finite, so it would prove nothing")
        if expected.dtype.kind != "f":
            if wrong := np.count_nonzero(actual != expected):
                raise Failure(f"{wrong} of its {expected.size} values differ")
            return 0.0
        error = largest_error(actual.astype(np.float64), expected.astype(np.float64))
        if np.isnan(error) or error > self.tolerance:
            raise Failure(f"its error is {error:.1e}, and the tolerance {self.tolerance:.0e}")
        return error
