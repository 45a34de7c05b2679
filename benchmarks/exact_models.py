"""The models on which exact mode is checked and timed. They need neither PyTorch nor, in a bundle, a network."""

import dataclasses
import itertools
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from zoo import twins
from zoo.catalog import CACHE, MODELS, ROOT
from zoo.folder import Arrays, ModelFolder


@dataclasses.dataclass(frozen=True)
class Workload:
    """`draw(random, batch, size)` gives inputs. `size` is a length or an image's side, where the model has a choice."""

    make: Callable[[Path], Path]
    draw: Callable[[np.random.Generator, int, int], Arrays]


def detector(_scratch: Path) -> Path:
    return Path(os.environ["TENON_TEST_DATA"]) / "silero" / "silero_vad.onnx"


def audio(random: np.random.Generator, batch: int, _size: int) -> Arrays:
    window, state = (random.uniform(-0.5, 0.5, shape).astype("f4") for shape in [(batch, 576), (2, batch, 128)])
    return {"input": window, "state": state, "sr": np.array(16000)}


def minilm(scratch: Path) -> Path:
    """In a bundle, its seeded twin."""
    if not (archive := ROOT / "twins.tar.xz").exists():
        return MODELS["minilm"].fetch(CACHE).model
    twins.unpack(archive, scratch)
    return twins.fill(scratch / "minilm", ModelFolder(scratch)).model


def sentences(random: np.random.Generator, batch: int, length: int) -> Arrays:
    ids = random.integers(1000, 30000, (batch, length))
    mask = np.arange(length) < length - np.arange(batch)[:, None]
    return {"input_ids": ids, "attention_mask": mask.astype("i8"), "token_type_ids": np.zeros_like(ids)}


def resnet18(scratch: Path) -> Path:
    """With seeded weights, and its batch norms folded as an exporter leaves them."""
    random = np.random.default_rng(0)
    nodes: list[onnx.NodeProto] = []
    weights: list[onnx.TensorProto] = []

    def node(op: str, *inputs: str, **attributes: object) -> str:
        nodes.append(helper.make_node(op, inputs, [f"x{len(nodes)}"], **attributes))  # type: ignore[arg-type]
        return f"x{len(nodes) - 1}"

    def weight(*shape: int) -> str:
        values = random.standard_normal(shape, np.float32) / np.sqrt(np.prod(shape[1:] or 100), dtype="f4")
        weights.append(numpy_helper.from_array(values, f"w{len(weights)}"))
        return weights[-1].name

    def conv(x: str, inputs: int, outputs: int, kernel: int, stride: int) -> str:
        filters = weight(outputs, inputs, kernel, kernel)
        return node("Conv", x, filters, weight(outputs), strides=[stride] * 2, pads=[kernel // 2] * 4)

    x = node("MaxPool", node("Relu", conv("image", 3, 64, 7, 2)), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    for inputs, outputs in itertools.pairwise(widths):
        y = conv(node("Relu", conv(x, inputs, outputs, 3, outputs // inputs)), outputs, outputs, 3, 1)
        x = node("Relu", node("Add", y, x if inputs == outputs else conv(x, inputs, outputs, 1, 2)))
    logits = node("Gemm", node("Flatten", node("GlobalAveragePool", x)), weight(1000, 512), weight(1000), transB=1)
    image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, ["batch", 3, "height", "width"])
    result = helper.make_tensor_value_info(logits, onnx.TensorProto.FLOAT, ["batch", 1000])
    graph = helper.make_graph(nodes, "resnet-18", [image], [result], weights)
    onnx.save(helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)]), scratch / "model.onnx")
    return scratch / "model.onnx"


def images(random: np.random.Generator, batch: int, side: int) -> Arrays:
    return {"image": random.standard_normal((batch, 3, side, side), np.float32)}


WORKLOADS = {
    "detector": Workload(detector, audio),
    "minilm": Workload(minilm, sentences),
    "resnet-18": Workload(resnet18, images),
}
