"""Small models that between them reach each part of the runner, with inputs of any size and ONNX Runtime's results."""

import dataclasses
import functools
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from onnx import ModelProto, helper
from onnx.helper import make_node as node
from onnx_decoders import HEAD_SIZE, KEY_HEADS, PASTS, WORDS, Decoder
from onnx_graphs import encoder, make_model, mixed_model, token_ids
from onnx_quantized_graphs import Calibration, in_onnx_runtime, quantized, small_cnn
from onnxruntime.quantization import quantize_dynamic, quantize_static


@dataclasses.dataclass(frozen=True)
class Workload:
    make: Callable[[], ModelProto]
    draw: Callable[[int], dict[str, np.ndarray]]  # Inputs for a size from 1 to 200, whose shapes differ with it.
    options: dict = dataclasses.field(default_factory=dict)
    tolerance: float = 1e-4  # Of the first output's largest magnitude.

    @functools.cached_property
    def model(self):
        return self.make()

    def expected(self, size):
        return in_onnx_runtime(self.model, self.draw(size)).copy()  # Or it would keep the whole session.


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("f4")


def sentences(size):
    return token_ids(1 + size % 3, size)


def images(size):
    return {"x": normal(1 + size % 2, 3, 5 + size // 4, 5 + size % 17)}


def signals(size):
    return {"x": normal(1, 2, 2 + size)}


def next_token(size):
    pasts = {name: normal(1, KEY_HEADS, size, HEAD_SIZE) / (1 + i) for i, name in enumerate(PASTS)}
    return {"ids": np.array([[size % WORDS]]), "mask": np.ones((1, size + 1), "i8")} | pasts


def with_integers(model, quantize, *arguments):
    with tempfile.TemporaryDirectory() as scratch:
        return quantized(model, quantize, Path(scratch), *arguments)


def control_flow():
    """A loop that gathers a sequence, then a branch and a shape that depend on the data."""

    def graph(nodes, inputs, outputs):
        ports = ([helper.make_empty_tensor_value_info(name) for name in side] for side in (inputs, outputs))
        return helper.make_graph(nodes, "region", *ports)

    steps = [node("Mul", ["v", "x"], ["product"]), node("Tanh", ["product"], ["next"])]
    steps += [node("SequenceInsert", ["items", "next"], ["more"]), node("Identity", ["go"], ["again"])]
    body = graph(steps, ["i", "go", "v", "items"], ["again", "next", "more"])
    body.input[0].CopyFrom(helper.make_tensor_value_info("i", helper.TensorProto.INT64, []))
    body.input[1].CopyFrom(helper.make_tensor_value_info("go", helper.TensorProto.BOOL, []))
    sides = {
        side: graph([node(op, ["kept"], [side])], [], [side])
        for side, op in (("then_branch", "Neg"), ("else_branch", "Exp"))
    }
    nodes = [
        node("SequenceEmpty", [], ["none"]),
        node("Loop", ["three", "", "x", "none"], ["last", "all"], body=body),
        node("ConcatFromSequence", ["all"], ["joined"], axis=0),
        node("Greater", ["joined", "zero"], ["is_positive"]),
        node("Compress", ["joined", "is_positive"], ["kept"]),
        node("ReduceMean", ["x"], ["mean"], keepdims=0),
        node("Greater", ["mean", "zero"], ["leans"]),
        node("If", ["leans"], ["y"], **sides),
    ]
    return make_model(nodes, {"x": normal(1)}, ["y"], {"three": 3, "zero": np.float32(0)})


layer = functools.partial(encoder, layers=1)
WORKLOADS = {
    "recurrent": Workload(lambda: mixed_model()[0], signals),
    "encoder": Workload(layer, sentences),
    "float16": Workload(layer, sentences, {"precision": "float16"}, 2e-2),
    "exact": Workload(layer, sentences, {"exact": True}),
    "8-bit weights": Workload(layer, sentences, {"weight_bits": 8, "int8_activations": True}, 5e-2),
    "dynamic int8": Workload(lambda: with_integers(layer(), quantize_dynamic), sentences, tolerance=5e-2),
    "convolutions": Workload(lambda: small_cnn()[0], images),
    "qdq": Workload(lambda: with_integers(small_cnn()[0], quantize_static, Calibration(images(9))), images, {}, 5e-2),
    "decoder": Workload(lambda: Decoder("dynamo").model, next_token, {"append_in_place": True}),
    "control flow": Workload(control_flow, lambda size: {"x": normal(size)}),
}
