"""A quantised model has no one right answer: it must be as close to its float model as it is under ONNX Runtime."""

from typing import Any

import numpy as np

from .agreement import Failure

# Two runtimes round differently, so their errors are two draws of the same noise.
MAX_RATIO = 1.2
FLOOR = 1e-4  # An output that quantising has not touched may differ as in a float model.


def distance(actual: Any, exact: Any) -> float:
    return float(np.linalg.norm(actual.astype(np.float64) - exact) / np.linalg.norm(exact))


def require_as_close(ours: list[Any], theirs: list[Any], exact: list[Any], where: str) -> float:
    """Returns Tenon's distance as a multiple of ONNX Runtime's, in the geometric mean over the outputs.

    One small output's ratio is mostly chance, so alone it is held only to twice the limit.
    """
    ratios = []
    for index, (actual, peer, wanted) in enumerate(zip(ours, theirs, exact, strict=True)):
        if (actual.dtype, actual.shape) != (wanted.dtype, wanted.shape):
            raise Failure(f"output {index} of {where} is {actual.dtype}{list(actual.shape)}")
        ratios.append((distance(actual, wanted) + FLOOR) / (distance(peer, wanted) + FLOOR))
    ratio = float(np.exp(np.mean(np.log(ratios))))
    if not (ratio <= MAX_RATIO and max(ratios) <= 2 * MAX_RATIO):
        raise Failure(f"{where} is {ratio:.2f} times as far from the float model, and one output {max(ratios):.2f}")
    return ratio
