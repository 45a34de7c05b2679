"""The operators that have subgraphs, for a trace, which must see the nodes inside.

Each takes `call(graph, *arguments)`, then its inputs and attributes, and returns a list of its outputs.
"""

import numpy as np
from onnx import helper


def _if(call, condition, then_branch, else_branch):
    return call(then_branch if condition.item() else else_branch)


def _stack(rows, output):
    if rows:
        return np.stack(rows)
    declared = output.type.tensor_type
    return np.zeros(
        [0, *(d.dim_value for d in declared.shape.dim)], helper.tensor_dtype_to_np_dtype(declared.elem_type)
    )


def _loop(call, count, condition, *carried, body):
    condition, trips = np.array(True) if condition is None else condition, []
    while condition and (count is None or len(trips) < count):
        condition, *results = call(body, np.array(len(trips), np.int64), condition, *carried)
        carried = results[: len(carried)]
        trips.append(results[len(carried) :])
    scanned = enumerate(body.output[1 + len(carried) :])
    return [*carried, *(_stack([trip[i] for trip in trips], output) for i, output in scanned)]


def _scan(call, *inputs, body, num_scan_inputs, **options):
    def layouts(side, count):
        return zip(*(options.get(f"scan_{side}_{name}", [0] * count) for name in ("axes", "directions")), strict=True)

    states, trips = inputs[:-num_scan_inputs], []
    scanned = zip(inputs[-num_scan_inputs:], layouts("input", num_scan_inputs), strict=True)
    for rows in zip(*(np.moveaxis(x, axis, 0)[:: -1 if back else 1] for x, (axis, back) in scanned), strict=True):
        results = call(body, *states, *map(np.array, rows))
        states = results[: len(states)]
        trips.append(results[len(states) :])
    stacked = zip(zip(*trips, strict=True), layouts("output", len(trips[0])), strict=True)
    return [*states, *(np.stack(rows[:: -1 if back else 1], axis) for rows, (axis, back) in stacked)]


def scan_batches(call, lengths, *inputs, body, num_scan_inputs, directions=None):
    """Scan as opset 8 has it. With `lengths`, it may have no scan outputs."""
    options = {"scan_input_directions": directions} if directions else {}
    batches = []
    for i in range(len(inputs[0])):
        states = [np.array(x[i]) for x in inputs[:-num_scan_inputs]]
        scanned = [x[i, : None if lengths is None else lengths[i]] for x in inputs[-num_scan_inputs:]]
        batches.append(_scan(call, *states, *scanned, body=body, num_scan_inputs=num_scan_inputs, **options))
    return [np.stack(results) for results in zip(*batches, strict=True)]


def _sequence_map(call, *inputs, body):
    trips = [call(body, *(x[i] if isinstance(x, list) else x for x in inputs)) for i in range(len(inputs[0]))]
    return [[trip[i] for trip in trips] for i in range(len(body.output))]


OPERATORS = {"If": _if, "Loop": _loop, "Scan": _scan, "SequenceMap": _sequence_map}
