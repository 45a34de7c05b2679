"""A graph, and the runs that one loaded model makes of it."""

from dataclasses import dataclass, replace

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .table import MICROSOFT
from .values import DYNAMIC, Value


def branches(node):
    return {attribute.name: attribute.g for attribute in node.attribute if attribute.HasField("g")}


def reads(node):
    """Its inputs, and all that its branches read."""
    inner = (reads(each) for branch in branches(node).values() for each in branch.node)
    return set(node.input).union(*inner) - {""}


def needed(nodes, outputs):
    """The names of the outputs, and of all that they depend on."""
    live = set(outputs)
    for node in reversed(nodes):
        if live.intersection(node.output):
            live |= reads(node)
    return live


def walk(nodes):
    for node in nodes:
        yield node
        for branch in branches(node).values():
            yield from walk(branch.node)


def port(name, dtype, shape=None):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)


def type_of(dtype, container="", shape=None):
    result = helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(dtype), shape)
    result = helper.make_sequence_type_proto(result) if "sequence" in container else result
    return helper.make_optional_type_proto(result) if "optional" in container else result


def subgraph(nodes, inputs, outputs, shaped=()):
    """Only the values in `shaped` declare their shapes, which must be fixed."""

    def declared(x):
        shape = [extent[0] for extent in x.shape] if x in shaped else None
        return helper.make_value_info(x.name, type_of(x.dtype, x.container, shape))

    return helper.make_graph(nodes, "subgraph", map(declared, inputs), map(declared, outputs))


def make_model(graph, opset):
    opsets = [helper.make_opsetid("", opset)]
    ir_version = max(4, helper.find_min_ir_version_for(opsets))
    if any(node.domain == MICROSOFT for node in walk(graph.node)):
        opsets.append(helper.make_opsetid(MICROSOFT, 1))
    return helper.make_model(graph, opset_imports=opsets, ir_version=ir_version)


@dataclass(frozen=True)
class Case:
    seed: int
    opset: int
    values: dict[str, Value]
    constants: dict[str, np.ndarray]
    nodes: list[onnx.NodeProto]
    outputs: list[str]
    runs: list[dict[str, np.ndarray]]  # The inputs of each.

    def model(self):
        def declared(extent):
            if extent == DYNAMIC:
                return None
            return extent[0] if extent.is_fixed else "n" + "_".join(map(str, extent))

        inputs = [port(name, x.dtype, list(map(declared, self.values[name].shape))) for name, x in self.runs[0].items()]
        outputs = [port(name, self.values[name].dtype) for name in self.outputs]
        constants = [numpy_helper.from_array(x, name) for name, x in self.constants.items()]
        return make_model(helper.make_graph(self.nodes, f"seed_{self.seed}", inputs, outputs, constants), self.opset)

    def pruned(self):
        """Without what no output depends on."""
        live = needed(self.nodes, self.outputs)
        nodes = [node for node in self.nodes if live.intersection(node.output)]

        def kept(arrays):
            return {name: x for name, x in arrays.items() if name in live}

        return replace(self, nodes=nodes, constants=kept(self.constants), runs=[kept(run) for run in self.runs])

    def save(self, folder):
        """Writes `model.onnx` and an npz of the inputs of each run."""
        folder.mkdir(parents=True)
        onnx.save(self.model(), folder / "model.onnx")
        for index, inputs in enumerate(self.runs):
            np.savez(folder / f"run_{index}.npz", **inputs)

    def __str__(self):
        def brief(x):
            return x.tolist() if 0 < x.size <= 8 else f"<{'×'.join(map(str, x.shape))}>"

        runs = [", ".join(f"{name} = {brief(x)}" for name, x in inputs.items()) for inputs in self.runs]
        return "\n".join([onnx.printer.to_text(self.model()), *(f"run {i}: {run}" for i, run in enumerate(runs))])
