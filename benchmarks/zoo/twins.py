"""A model's twin has its graph, with seeded values in place of its large weights and inputs.

Until those are filled in it is small enough to carry to a host that cannot download the model.
`python -m zoo.twins CACHE ARCHIVE` packs the twin of each model in the cache.
"""

import io
import math
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from .catalog import MODELS, TIMED_MODELS
from .folder import CASES, Arrays, ModelFolder
from .seeded import MAX_KEPT_ELEMENTS, SeededWeights, statistics_axes

DROPPED = "raw_data holds only means and deviations"
FLOATS = onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16
MAX_KEPT_LEVELS = 256  # A tensor with no more distinct values is a mask or a photograph, and compresses well.


def nodes_of(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from nodes_of(attribute.g)


def tensors_of(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    """In the order of their first use, which is the order in which a detector's weights were drawn."""
    unused = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        yield from (unused.pop(name) for name in node.input if name in unused)
        for attribute in node.attribute:
            if attribute.HasField("t"):
                yield attribute.t
            elif attribute.HasField("g"):
                yield from tensors_of(attribute.g)
    yield from unused.values()


def drop_values(graph: onnx.GraphProto) -> None:
    for tensor in tensors_of(graph):
        if tensor.data_type not in FLOATS or math.prod(tensor.dims) <= MAX_KEPT_ELEMENTS:
            continue
        values = numpy_helper.to_array(tensor).astype(np.float32, copy=False)
        if len(np.unique(values.ravel()[: 1 << 16])) > MAX_KEPT_LEVELS or len(np.unique(values)) > MAX_KEPT_LEVELS:
            axes = statistics_axes(values.ndim)
            tensor.ClearField("float_data")
            tensor.ClearField("int32_data")
            tensor.raw_data = np.stack([values.mean(axes), values.std(axes)]).tobytes()
            tensor.doc_string = DROPPED


def fill_values(graph: onnx.GraphProto) -> None:
    weights = SeededWeights()
    for tensor in tensors_of(graph):
        if tensor.doc_string == DROPPED:
            mean, deviation = np.frombuffer(tensor.raw_data, np.float32).reshape(2, -1, *[1] * (len(tensor.dims) - 1))
            values = weights.draw(tuple(tensor.dims)) * deviation + mean
            tensor.raw_data = values.astype(onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)).tobytes()
            tensor.ClearField("doc_string")


def hollow_files(folder: ModelFolder) -> Iterator[tuple[str, Any]]:
    """The twin's files by name. A set of inputs is stored as the initializers of a graph."""
    model = onnx.load(folder.model)
    drop_values(model.graph)
    for node in nodes_of(model.graph):  # The exporters' stack traces outweigh the rest of a graph.
        node.ClearField("doc_string")
        node.ClearField("metadata_props")
    yield "model", model
    for case in CASES:
        graph = onnx.GraphProto(initializer=[numpy_helper.from_array(x, k) for k, x in folder.inputs(case).items()])
        drop_values(graph)
        yield f"inputs-{case}", graph


def pack(cache: Path, archive: Path) -> list[str]:
    """Returns the names of the models. Exports of one network lie side by side, where xz finds what they share."""
    models = *MODELS.values(), *TIMED_MODELS.values()
    names = [model.name for model in models if model.has_twin and (cache / model.name).exists()]
    with tarfile.open(archive, "w:xz") as tar:
        for name in names:
            for file, message in hollow_files(ModelFolder(cache / name)):
                data = message.SerializeToString()
                member = tarfile.TarInfo(f"{name}/{file}")
                member.size = len(data)
                tar.addfile(member, io.BytesIO(data))
    return names


def unpack(archive: Path, destination: Path) -> None:
    """Leaves a folder for each twin, which `fill` makes a model of."""
    with tarfile.open(archive) as tar:
        tar.extractall(destination, filter="data")


def fill(hollow: Path, folder: ModelFolder) -> ModelFolder:
    def inputs(case: int) -> Arrays:
        graph = onnx.GraphProto.FromString((hollow / f"inputs-{case}").read_bytes())
        fill_values(graph)
        return {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}

    model = onnx.load_from_string((hollow / "model").read_bytes())
    fill_values(model.graph)
    onnx.save(model, folder.model)
    folder.save_inputs(map(inputs, CASES))
    return folder


if __name__ == "__main__":
    cache, archive = map(Path, sys.argv[1:])
    packed = pack(cache, archive)
    print(f"The twins of {len(packed)} models take {archive.stat().st_size / 1e6:.1f} MB.")
