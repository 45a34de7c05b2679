"""Tensors and models between processes. These also run under NumPy 1.26, with the tests of deployment."""

import copy
import multiprocessing
import os
import pickle
import shutil

import numpy as np
import onnx
import pytest
import tenon
from conftest import ROOT
from numpy.testing import assert_array_equal

AFFINE = ROOT / "tests/compat/0.1/stored/affine.onnx"
X = np.arange(6, dtype="f4").reshape(2, 3)


@pytest.mark.parametrize("protocol", [2, 4, 5])
@pytest.mark.parametrize("dtype", list(tenon.DType))
def test_a_tensor_keeps_its_values_dtype_and_device(device, dtype, protocol):
    whole = tenon.asarray(X, dtype=dtype, device=device)
    for x in (whole, whole.T[::-1], whole[0, 1], whole[:0], tenon.broadcast_to(whole[0], (4, 3))):
        y = pickle.loads(pickle.dumps(x, protocol))
        assert (y.shape, y.dtype, y.device, y.tolist()) == (x.shape, x.dtype, x.device, x.tolist())
        y[...] = 1
    assert whole[0, 0].item() == 0


def test_protocol_5_copies_nothing():
    x, buffers = tenon.asarray(np.ones(1 << 20, "f4")), []
    stream = pickle.dumps(x, 5, buffer_callback=buffers.append)
    assert len(stream) < 200
    assert np.shares_memory(np.asarray(pickle.loads(stream, buffers=buffers)), np.asarray(x))

    from_a_store = pickle.loads(stream, buffers=[bytes(buffers[0])])
    assert tenon.sum(from_a_store).item() == 1 << 20
    with pytest.raises(ValueError, match="read-only"):
        from_a_store[0] = 2


def test_a_deep_copy_is_its_own():
    x = tenon.zeros(2)
    copy.deepcopy(x)[0] = 1
    assert x.tolist() == [0, 0]


def test_a_model_needs_its_file_no_more(tmp_path):
    model = tenon.onnx.Model(path := shutil.copy(AFFINE, tmp_path), "cpu", exact=True, warm_up={"batch": (1, 2)})
    stream = pickle.dumps(model)
    os.utime(path, (0, 0))
    with pytest.raises(pickle.PicklingError, match="has changed since"):
        pickle.dumps(model)
    shutil.rmtree(tmp_path)
    again = pickle.loads(pickle.dumps(pickle.loads(stream)))
    with tenon.ExactScope():  # It would refuse a model that had lost its option.
        assert_array_equal(again.run({"x": X})["y"], model.run({"x": X})["y"])


def test_a_model_finds_its_external_data_from_another_folder(tmp_path, monkeypatch):
    onnx.save(onnx.load(AFFINE), tmp_path / "model.onnx", save_as_external_data=True, size_threshold=0)
    monkeypatch.chdir(tmp_path)
    models = tenon.onnx.Model("model.onnx"), tenon.onnx.Model((tmp_path / "model.onnx").read_bytes(), folder=".")
    monkeypatch.chdir(ROOT)
    for model in models:
        assert_array_equal(pickle.loads(pickle.dumps(model)).run({"x": X})["y"], model.run({"x": X})["y"])


def infer(model, x):
    return model.run({"x": x})["y"]


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_both_cross_to_another_process(method):
    model, x = tenon.onnx.Model(AFFINE, "cpu"), tenon.asarray(X)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert_array_equal(pool.apply(infer, (model, x)), infer(model, x))
