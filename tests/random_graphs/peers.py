"""ONNX Runtime and `onnx.reference`. Each is a function from a model to one from inputs to outputs, or to None."""

import warnings
from contextlib import suppress
from functools import cache

import numpy as np
import onnx
import onnxruntime
from onnx import helper
from onnx.reference import ReferenceEvaluator

from .case import make_model, port, walk
from .table import schema
from .values import F32

onnxruntime.set_default_logger_severity(3)  # RoiAlign warns at every load.


def _session(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_reuse = False  # It reuses by symbolic shape, which a branch or a shape input can belie.
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def _is_unsound(node):
    """Whether ONNX Runtime may get it wrong, so that `onnx.reference` must judge."""
    match node.op_type:
        case "Col2Im" | "STFT":  # It gives garbage for an image that is not 2-D, and for a complex signal.
            return True
        case "DFT":  # It loses digits at a length that is no power of two.
            return True
        case "Attention":  # It ignores `nonpad_kv_seqlen`.
            return len(node.input) == 7 and not node.domain
        case "AveragePool":  # With `ceil_mode` or uneven pads, it leaves padding at the far end out of the count.
            given = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
            return given.get("count_include_pad") and (given.get("ceil_mode") or len(set(given.get("pads", ()))) > 1)
    return False


def _sound_session(model):
    """In an opset that ONNX Runtime has kernels for, if the model means the same there."""
    if any(map(_is_unsound, walk(model.graph.node))):
        return None
    opset = model.opset_import[0].version
    schemas = filter(None, (schema(node.op_type, opset) for node in walk(model.graph.node) if not node.domain))
    changed = max((each.since_version for each in schemas), default=0)
    if changed <= _newest_opset() < opset:
        model = make_model(model.graph, _newest_opset())
    if changed == 22 and len(model.graph.node) == 1:  # That opset added only bfloat16, and some kernels lag behind.
        with suppress(Exception):
            return _session(model)
        model = make_model(model.graph, 21)
    return _session(model)


def _peer(load):
    def open_model(model):
        @cache
        def loaded():
            with suppress(Exception):
                return load(model)

        def run(inputs):
            if not loaded():
                return None
            given = {name: x.copy() for name, x in inputs.items()}  # An output may borrow one without keeping it alive.
            try:
                with warnings.catch_warnings(action="ignore"):
                    outputs = loaded().run(None, given)
            except Exception:  # Their errors have no narrower base in common.
                return None
            return {output.name: np.array(x) for output, x in zip(model.graph.output, outputs, strict=True)}

        return run

    return open_model


onnx_runtime = _peer(_sound_session)
reference = _peer(ReferenceEvaluator)
PEERS = {"ONNX Runtime": onnx_runtime, "onnx.reference": reference}


@cache
def _newest_opset():
    graph = helper.make_graph([helper.make_node("Identity", ["x"], ["y"])], "probe", [port("x", F32)], [port("y", F32)])
    opsets = range(onnx.defs.onnx_opset_version(), 0, -1)
    return next(opset for opset in opsets if _peer(_session)(make_model(graph, opset))({"x": np.zeros(1, F32)}))
