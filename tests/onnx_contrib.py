"""Runs one node of the `com.microsoft` domain beside ONNX Runtime."""

import numpy as np
import onnxruntime
from accuracy import require_close
from onnx import TensorProto, helper
from onnx_graphs import make_model
from onnx_support import RUNS, load, to_numpy

TOLERANCE = {"float32": 2e-5, "float16": 1e-2}


def contrib_model(op, inputs, outputs, constants=(), **attributes):
    """`inputs` has an example of each in order, or None for one that is left out. `constants` names some of them."""
    given = {name: x for name, x in inputs.items() if x is not None}
    names = [name if name in given else "" for name in inputs]
    while not names[-1]:
        names.pop()
    node = helper.make_node(op, names, outputs, domain="com.microsoft", **attributes)
    fixed = {name: given.pop(name) for name in constants if name in given}
    model = make_model([node], given, list(filter(None, outputs)), fixed)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    dtype = next(x.dtype for x in inputs.values() if x is not None and x.dtype.kind == "f")
    for port in model.graph.output:
        is_index = port.name == "mask_index"
        port.type.tensor_type.elem_type = TensorProto.INT32 if is_index else helper.np_dtype_to_tensor_dtype(dtype)
    return model


def require_as_onnx_runtime(device, op, runs, outputs, constants=(), defined=lambda name, x, inputs: x, **attributes):
    """One loaded model makes all the runs. `defined` keeps the part of an output that has a meaning."""
    model = contrib_model(op, runs[0], outputs, constants, **attributes)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    peer = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    ours = load(model, device)
    for inputs in runs:
        given = {port.name: inputs[port.name] for port in model.graph.input}
        expected = peer.run(None, given)
        for _ in range(RUNS):
            results = ours.run(given)
            for port, wanted in zip(model.graph.output, expected, strict=True):
                actual = to_numpy(results[port.name])
                assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape), port.name
                actual, wanted = (defined(port.name, x, inputs) for x in (actual, wanted))
                assert not np.isnan(wanted).any(), port.name
                require_close(actual, wanted, TOLERANCE.get(wanted.dtype.name, 0))


def forms(**table):
    """The arguments of `parametrize` for a table of named forms."""
    return {"argnames": "form", "argvalues": table.values(), "ids": table.keys()}
