"""Runs a case node by node on the peers, to see its inner values, and how rounding errors grow in it."""

import numpy as np
from onnx import helper

from . import containers, control_flow
from .case import make_model, port
from .peers import PEERS
from .table import OPERATORS, name_of
from .values import F16, F32, F64

# The error that one correct kernel may make, as a share of its largest result.
NOISE = {F16: 1e-3, F32: 2e-6, F64: 1e-14}
CANCELLED = 2e-7  # What the rounding of a float32 near 1 leaves behind.


class TraceError(Exception):
    """No peer runs some node, or a value overflows."""


def scale(x):
    """The largest finite magnitude."""
    return float(np.abs(x[np.isfinite(x)].astype(F64)).max(initial=0))


class Tracer:
    def __init__(self, case):
        self.case = case
        self.peers = {}

    def trace(self, inputs, random=None):
        """Every value, by name. With `random`, each inexact node errs as much as a correct kernel might."""
        values = self.case.constants | inputs
        with np.errstate(all="ignore"):
            self._run(self.case.nodes, values, random)
        return values

    def _run(self, nodes, values, random):
        def call(graph, *arguments):
            values.update(zip((formal.name for formal in graph.input), arguments, strict=True))
            self._run(graph.node, values, random)
            return [values[output.name] for output in graph.output]

        for node in nodes:
            arguments = [values[name] if name else None for name in node.input]
            attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
            if node.op_type in control_flow.OPERATORS:
                run = control_flow.scan_batches if (node.op_type, self.case.opset) == ("Scan", 8) else None
                results = (run or control_flow.OPERATORS[node.op_type])(call, *arguments, **attributes)
                values.update(zip(node.output, results, strict=True))
            elif node.op_type in containers.OPERATORS:
                values[node.output[0]] = containers.OPERATORS[node.op_type](*arguments, **attributes)
            else:
                operands = {name: values[name] for name in node.input if name}
                is_noisy = random is not None and not self.case.values[node.output[0]].is_exact
                values |= self._run_noisily(node, operands, random) if is_noisy else self._run_node(node, operands)

    def _run_noisily(self, node, operands, random):
        def disturbed(x, size, least=0):
            if x.dtype not in NOISE:
                return x
            noisy = np.asarray(x + (NOISE[x.dtype] * size + least) * random.uniform(-1, 1, x.shape), x.dtype)
            if not np.isfinite(noisy).all():
                raise TraceError(f"{node.op_type} overflows")
            return noisy

        # Noise before the node shows its own condition, as of a sum that cancels. An exact operand after the first is
        # spared, since it may decide a shape.
        noisy = {node.input[0], *(name for name in operands if not self.case.values[name].is_exact)}
        operands = {name: disturbed(x, x.astype(F64)) if name in noisy else x for name, x in operands.items()}
        least = CANCELLED if OPERATORS[name_of(node)].cancels else 0
        return {name: disturbed(x, scale(x), least) for name, x in self._run_node(node, operands).items()}

    def _run_node(self, node, operands):
        if (key := node.output[0]) not in self.peers:
            inputs = [port(x, self.case.values[x].dtype) for x in operands]
            outputs = [port(x, self.case.values[x].dtype) for x in node.output if x]
            model = make_model(helper.make_graph([node], "node", inputs, outputs), self.case.opset)
            self.peers[key] = [peer(model) for peer in PEERS.values()]
        for peer in self.peers[key]:
            if results := peer(operands):
                return results
        raise TraceError(f"no peer runs {node.op_type}")
