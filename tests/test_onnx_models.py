"""The small models of `./dev models` beside ONNX Runtime, and the parts of that command that could hide a miss."""

import numpy as np
import onnx
import pytest
from conftest import online
from onnx.helper import make_node as node
from onnx_graphs import make_model
from zoo import twins
from zoo.agreement import Criterion, Failure
from zoo.catalog import FLOAT32, MODELS
from zoo.compare import compare
from zoo.folder import ModelFolder

on_cpu_and_gpu = pytest.mark.parametrize("device", ["cpu", "cuda", "vulkan"], indirect=True)

# The fused operators that each file is there to exercise.
SMALL_MODELS = {
    "piper": set(),
    "minilm": set(),
    "minilm-float16": set(),
    "minilm-extended": {"FusedMatMul", "BiasGelu"},
    "minilm-o2": {"Attention", "EmbedLayerNormalization", "SkipLayerNormalization", "BiasGelu"},
    "minilm-o3": {"Attention", "FastGelu"},
    "minilm-multi-head": {"MultiHeadAttention"},
}


@online
@on_cpu_and_gpu
@pytest.mark.parametrize("name", SMALL_MODELS)
def test_a_real_model_agrees_with_onnx_runtime(device, name, tmp_path):
    folder = MODELS[name].fetch(tmp_path)
    assert SMALL_MODELS[name] <= {each.op_type for each in onnx.load(folder.model).graph.node}
    compare(folder, MODELS[name].criterion, device, threads=1)
    folder.model.unlink()  # pytest keeps its temporary folders.


def save_model(path, nodes, constants):
    folder = ModelFolder(path)
    path.mkdir()
    cases = [{"x": np.random.default_rng(0).normal(size=(rows, 100)).astype("f4")} for rows in (2, 64)]
    model = make_model(nodes, cases[0], ["y"], constants)
    model.graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    onnx.save(model, folder.model)
    folder.save_inputs(cases)
    return folder


def test_a_twin_keeps_small_weights_and_the_statistics_of_large_ones(tmp_path):
    draw = np.random.default_rng(1).normal
    constants = {"w": draw(3, 0.5, (100, 400)).astype("f4"), "b": draw(size=400).astype("f4")}
    save_model(tmp_path / "minilm", [node("Gemm", ["x", "w", "b"], ["y"])], constants)
    assert twins.pack(tmp_path, tmp_path / "twins.tar.xz") == ["minilm"]
    assert (tmp_path / "twins.tar.xz").stat().st_size < constants["w"].nbytes / 10

    twins.unpack(tmp_path / "twins.tar.xz", tmp_path / "unpacked")
    twin = twins.fill(tmp_path / "unpacked" / "minilm", ModelFolder(tmp_path))
    filled = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in onnx.load(twin.model).graph.initializer}
    np.testing.assert_array_equal(filled["b"], constants["b"])
    np.testing.assert_allclose([filled["w"].mean(), filled["w"].std()], [3, 0.5], rtol=0.02)
    compare(twin, FLOAT32, "cpu", threads=1)


@pytest.mark.parametrize("shared_operator", [None, "Exp"])
def test_runtimes_that_disagree_fail_the_comparison(shared_operator, tmp_path):
    folder = save_model(tmp_path / "noise", [node("Exp", ["x"], ["e"]), node("RandomNormalLike", ["e"], ["y"])], {})
    with pytest.raises(Failure, match="output 0 of case 0, run 0: its error is"):
        compare(folder, Criterion(1e-4, shared_operator), "cpu", threads=1)


def test_a_shared_result_brings_its_rounding_errors_with_it(tmp_path):
    nodes = [node("MatMul", ["x", "w"], ["angles"]), node("Sin", ["angles"], ["y"])]
    weights = np.random.default_rng(1).normal(0, 1000, (100, 40)).astype("f4")
    folder = save_model(tmp_path / "sines", nodes, {"w": weights})
    compare(folder, Criterion(1e-5, "MatMul"), "cpu", threads=1)


@pytest.mark.parametrize(
    ("actual", "expected", "message"),
    [
        ([1.0, 2.001], [1.0, 2.0], "its error is"),
        ([1.0, np.nan], [1.0, 2.0], "its error is nan"),
        ([1.0], [1.0, 1.0], r"float64\[1\], not float64\[2\]"),
        ([1, 100000], [1, 100001], "1 of its 2 values differ"),
        ([], [], "would prove nothing"),
    ],
)
def test_what_counts_as_a_miss(actual, expected, message):
    with pytest.raises(Failure, match=message):
        FLOAT32.require_output(np.array(actual), np.array(expected))
