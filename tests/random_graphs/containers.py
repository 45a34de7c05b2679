"""The operators on sequences and optionals, for a trace. A sequence is a list, and an empty optional is None."""

import numpy as np


def _insert(sequence, x, position=None):
    at = len(sequence) if position is None else int(position)
    return [*sequence[:at], x, *sequence[at:]]


def _erase(sequence, position=-1):
    return [x for index, x in enumerate(sequence) if index != int(position) % len(sequence)]


def _split(x, split=None, axis=0, keepdims=1):
    if split is None and not keepdims:
        return list(np.moveaxis(x, axis, 0))
    step = 1 if split is None else split
    return np.split(x, np.cumsum(step)[:-1] if np.ndim(step) else range(step, x.shape[axis], step), axis)


OPERATORS = {
    "Identity": lambda x: x,
    "SequenceEmpty": lambda dtype=None: [],
    "SequenceConstruct": lambda *tensors: list(tensors),
    "SequenceInsert": _insert,
    "SequenceErase": _erase,
    "SequenceAt": lambda sequence, position: sequence[int(position)],
    "SequenceLength": lambda sequence: np.array(len(sequence), np.int64),
    "SplitToSequence": _split,
    "ConcatFromSequence": lambda sequence, axis, new_axis=0: (np.stack if new_axis else np.concatenate)(sequence, axis),
    "Optional": lambda x=None, type=None: x,
    "OptionalHasElement": lambda x=None: np.array(x is not None),
    "OptionalGetElement": lambda x: x,
}
