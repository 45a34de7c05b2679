"""A recipe for each operator, by family. `table.recipe` says what one is.

A recipe keeps to what ONNX defines: it gives a discontinuity only exact values, keeps clear of poles, and takes no
maximum or mean of nothing.
"""

from . import (
    algebra,
    arranging,
    attention,
    bits,
    branches,
    chains,
    contrib,
    elementwise,
    indexing,
    layers,
    loops,
    losses,
    making,
    norms,
    quantised,
    rearranging,
    recurrent,
    reductions,
    sampling,
    selecting,
    sequences,
    signal,
)

__all__ = [
    "algebra",
    "arranging",
    "attention",
    "bits",
    "branches",
    "chains",
    "contrib",
    "elementwise",
    "indexing",
    "layers",
    "loops",
    "losses",
    "making",
    "norms",
    "quantised",
    "rearranging",
    "recurrent",
    "reductions",
    "sampling",
    "selecting",
    "sequences",
    "signal",
]
