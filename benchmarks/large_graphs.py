"""Graphs of any number of nodes, in forms that would show a cost that is quadratic. Each takes "x", and gives "y"."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node as node

Nodes = Iterator[Any]


def constant(name: str, values: Any) -> Any:
    return node("Constant", [], [name], value=numpy_helper.from_array(np.asarray(values)))


def chain(count: int) -> Nodes:
    """y = x + count // 4, by way of shape arithmetic and a product."""
    yield constant("eye", np.eye(4, dtype=np.float32))
    yield constant("one", np.float32(1))
    yield node("Identity", ["x"], ["v0"])
    for i in range(count // 4):
        yield node("Shape", [f"v{i}"], [f"shape{i}"])
        yield node("MatMul", [f"v{i}", "eye"], [f"product{i}"])
        yield node("Reshape", [f"product{i}", f"shape{i}"], [f"reshaped{i}"])
        yield node("Add", [f"reshaped{i}", "one"], [f"v{i + 1}"])
    yield node("Identity", [f"v{count // 4}"], ["y"])


def fan(count: int) -> Nodes:
    """y = x + count // 2, as the greatest of that many values, all of which are live at once."""
    for i in range(count // 2):
        yield constant(f"c{i}", np.float32(i + 1))
        yield node("Add", ["x", f"c{i}"], [f"v{i}"])
    yield node("Concat", [f"v{i}" for i in range(count // 2)], ["all"], axis=0)
    yield node("ReduceMax", ["all"], ["y"], axes=[0])


def branches(count: int) -> Nodes:
    """y = x + count // 5, with each addition in an If on computed data."""
    yield constant("one", np.float32(1))
    yield constant("least", np.float32(-1))
    yield node("Identity", ["x"], ["v0"])
    for i in range(count // 5):
        sides = {
            side: helper.make_graph(
                [node(op, [f"v{i}", "one"], [f"{side}{i}"])],
                side,
                [],
                [helper.make_empty_tensor_value_info(f"{side}{i}")],
            )
            for side, op in (("then_branch", "Add"), ("else_branch", "Sub"))
        }
        yield node("ReduceMax", [f"v{i}"], [f"most{i}"], keepdims=0)
        yield node("Greater", [f"most{i}", "least"], [f"is_above{i}"])
        yield node("If", [f"is_above{i}"], [f"v{i + 1}"], **sides)
    yield node("Identity", [f"v{count // 5}"], ["y"])


KINDS: dict[str, Callable[[int], Nodes]] = {"a chain": chain, "a fan": fan, "data-dependent branches": branches}


def serialized(nodes: Nodes) -> bytes:
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 4]) for name in "xy")
    graph = helper.make_graph(list(nodes), "large", [x], [y])
    return bytes(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString())
