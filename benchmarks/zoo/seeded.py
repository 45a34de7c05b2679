"""Seeded weights, which the detectors and the twins share, so that a detector's twin is the detector itself."""

import collections
from typing import Any

import numpy as np

MAX_KEPT_ELEMENTS = 4096  # A twin keeps the values of tensors up to this size.


def statistics_axes(rank: int) -> tuple[int, ...]:
    """Each filter of a convolution has its own mean and deviation, since a folded batch norm scales each apart."""
    return tuple(range(rank > 2, rank))


class SeededWeights:
    """The nth tensor of a shape is always the same, whatever is drawn in between."""

    def __init__(self) -> None:
        self.drawn: collections.Counter[tuple[int, ...]] = collections.Counter()

    def draw(self, shape: tuple[int, ...]) -> Any:
        """Normal values, whose mean is 0 and deviation 1 over the `statistics_axes`."""
        self.drawn[shape] += 1
        values = np.random.default_rng([self.drawn[shape], *shape]).standard_normal(shape, np.float32)
        values -= values.mean(statistics_axes(len(shape)), keepdims=True)
        values /= values.std(statistics_axes(len(shape)), keepdims=True)
        return values
