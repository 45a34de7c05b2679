"""The calls by which Tenon, ONNX Runtime and PyTorch each run a case. A side's fastest call counts."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
import tenon
import torch
from onnx import helper
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidGraph
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

from .case import BF16, ONNX_TYPES, Case, Prepacked, Spelling, Tensor

Tensors = dict[str, Tensor]


@dataclasses.dataclass(frozen=True)
class Call:
    run: Callable[[], Any]
    read: Callable[[Any], list[Tensor]]  # Makes PyTorch's tensors of what `run` returned.


def as_list(result: Any) -> list[Tensor]:
    return list(result) if isinstance(result, tuple | list) else [result]


def in_pytorch(spelling: Spelling, operands: list[Tensor]) -> Call:
    """A result that is a view of an operand, or is not row-major, is copied as part of the call."""
    if isinstance(spelling, Prepacked):
        run = functools.partial(spelling.run, *spelling.pack(*operands))
    else:
        run = functools.partial(spelling, *operands)
    storages = {operand.untyped_storage().data_ptr() for operand in operands}
    results = as_list(run())
    if all(y.is_contiguous() and y.untyped_storage().data_ptr() not in storages for y in results):
        return Call(run, as_list)
    if len(results) == 1:
        return Call(lambda: run().clone(memory_format=torch.contiguous_format), as_list)
    return Call(lambda: [y.clone(memory_format=torch.contiguous_format) for y in run()], as_list)


def save_model(case: Case, operands: list[Tensor], outputs: Tensors, path: Path) -> Tensors:
    """Returns the inputs that are not initializers."""

    def port(name: str, x: Tensor) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, ONNX_TYPES[x.dtype], list(x.shape))

    names = [f"x{index}" if operand else "" for index, operand in enumerate(case.operands)]
    node = helper.make_node(case.op, names, list(outputs), **case.attributes)
    graph = helper.make_graph([node], case.op, [], [port(name, y) for name, y in outputs.items()])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", case.opset)], ir_version=10)
    inputs = {}
    for name, operand, x in zip(filter(None, names), filter(None, case.operands), operands, strict=True):
        if operand.is_constant:
            data = x.reshape(-1).view(torch.uint8).numpy().tobytes()
            model.graph.initializer.add(name=name, data_type=ONNX_TYPES[x.dtype], dims=x.shape, raw_data=data)
        else:
            model.graph.input.append(port(name, x))
            inputs[name] = x
    onnx.save(model, path)
    return inputs


def in_tenon(path: Path, inputs: Tensors, outputs: Tensors) -> Iterator[Call]:
    model = tenon.onnx.Model(str(path), "cpu")
    given = {name: tenon.from_dlpack(x) for name, x in inputs.items()}
    yield Call(functools.partial(model.run, given), lambda result: [torch.from_dlpack(result[y]) for y in outputs])
    buffers = {name: torch.zeros_like(y) for name, y in outputs.items()}
    out = {name: tenon.from_dlpack(y) for name, y in buffers.items()}
    yield Call(functools.partial(model.run, given, out=out), lambda _: list(buffers.values()))


def with_binding(session: Any, inputs: Tensors, outputs: Tensors) -> Call:
    binding = session.io_binding()
    buffers = {name: torch.zeros_like(y) for name, y in outputs.items()}
    for bind, tensors in ((binding.bind_input, inputs), (binding.bind_output, buffers)):
        for name, x in tensors.items():
            bind(name, "cpu", 0, ONNX_TYPES[x.dtype], list(x.shape), x.data_ptr())
    return Call(functools.partial(session.run_with_iobinding, binding), lambda _: list(buffers.values()))


def in_onnxruntime(case: Case, path: Path, inputs: Tensors, outputs: Tensors) -> Iterator[Call]:
    """Gives nothing if it has no kernel for the case."""
    levels = [onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL]
    if case.op == "Conv" or case.op.endswith("Pool"):  # For one node, the blocked layout may not repay its reorders.
        levels.append(onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED)
    for level in levels:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.graph_optimization_level = level
        options.log_severity_level = 4
        try:
            session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except (NoKernel, InvalidGraph):
            return
        yield with_binding(session, inputs, outputs)
        if all(x.dtype != BF16 for x in (*inputs.values(), *outputs.values())):  # NumPy has no bfloat16.
            arrays = {name: x.numpy() for name, x in inputs.items()}
            yield Call(functools.partial(session.run, list(outputs), arrays), lambda ys: [*map(torch.from_numpy, ys)])
