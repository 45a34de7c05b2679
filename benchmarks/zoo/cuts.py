"""Cuts a graph at a float32 value, so that the nodes after it can be given the same bits in both runtimes."""

import onnx


def add_output(graph: onnx.GraphProto, value: str) -> None:
    graph.output.append(onnx.helper.make_tensor_value_info(value, onnx.TensorProto.FLOAT, None))


def replace_with_input(graph: onnx.GraphProto, value: str, name: str, rank: int) -> None:
    for node in graph.node:
        node.input[:] = [name if each == value else each for each in node.input]
    graph.input.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None] * rank))
