"""Reduces a failing case, greedily, until no one step keeps it failing in the same way."""

from contextlib import suppress
from copy import deepcopy
from dataclasses import replace

from onnx import helper

from .case import branches, needed, walk
from .judge import judge
from .trace import TraceError, Tracer


def shrink(case, failure, runtime):
    """Returns the smallest case found, and its failure."""
    shrunk = True
    while shrunk:
        shrunk = False
        for reductions in (
            _fewer_runs,
            _fewer_outputs,
            _inlined_branches,
            _lighter_bodies,
            _earlier_outputs,
            _later_inputs,
        ):
            while found := _first_failing(reductions(case), failure.kind, runtime):
                (case, failure), shrunk = found, True
    return case, failure


def _first_failing(candidates, kind, runtime):
    for case in candidates:
        if (failure := judge(case, runtime).failure) and failure.kind == kind:
            return case, failure
    return None


def _fewer_runs(case):
    length = len(case.runs) // 2
    while length > 0:
        for start in reversed(range(0, len(case.runs), length)):
            yield replace(case, runs=case.runs[:start] + case.runs[start + length :])
        length //= 2


def _fewer_outputs(case):
    if len((pruned := case.pruned()).nodes) < len(case.nodes):
        yield pruned
    if len(case.outputs) > 1:
        for name in case.outputs:
            yield replace(case, outputs=[name]).pruned()
        for name in case.outputs:
            yield replace(case, outputs=[other for other in case.outputs if other != name]).pruned()


def _earlier_outputs(case):
    for name in (name for node in case.nodes for name in node.output if name and not case.values[name].container):
        if len((smaller := replace(case, outputs=[name]).pruned()).nodes) < len(case.nodes):
            yield smaller


def _traces(case):
    with suppress(TraceError):
        tracer = Tracer(case)
        return [tracer.trace(inputs) for inputs in case.runs]
    return []


def _inlined_branches(case):
    """An If gives way to the branch that every run takes."""
    traces = _traces(case)
    for index, node in enumerate(case.nodes):
        if node.op_type == "If" and len(taken := {values[node.input[0]].item() for values in traces}) == 1:
            branch = branches(node)["then_branch" if taken.pop() else "else_branch"]
            pairs = zip(branch.output, node.output, strict=True)
            copies = [helper.make_node("Identity", [inner.name], [outer]) for inner, outer in pairs]
            yield replace(case, nodes=[*case.nodes[:index], *branch.node, *copies, *case.nodes[index + 1 :]]).pruned()


def _lighter_bodies(case):
    """Without the nodes of subgraphs that none of their outputs depends on."""
    nodes = deepcopy(case.nodes)
    for node in walk(nodes):
        for body in branches(node).values():
            live = needed(body.node, [output.name for output in body.output])
            for index in reversed(range(len(body.node))):
                if not live.intersection(body.node[index].output):
                    del body.node[index]
    if nodes != case.nodes:
        yield replace(case, nodes=nodes).pruned()


def _later_inputs(case):
    """A node gives way to inputs that hold what it computed."""
    if traces := _traces(case):
        for node in reversed(case.nodes):
            names = list(filter(None, node.output))
            if any(case.values[name].container for name in names):
                continue
            runs = [run | {x: values[x] for x in names} for run, values in zip(case.runs, traces, strict=True)]
            yield replace(case, nodes=[other for other in case.nodes if other is not node], runs=runs).pruned()
