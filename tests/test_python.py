import gc
import operator
import sys
import threading
import weakref

import ml_dtypes
import numpy as np
import pytest
import tenon
from conftest import BUILD, ROOT, succeed
from numpy.testing import assert_allclose, assert_array_equal

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
uses_numpys_dlpack_1 = pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="NumPy has no DLPack 1")


def test_the_stub_is_current():
    pytest.importorskip("nanobind")
    assert (ROOT / "bindings/python/tenon/_core.pyi").read_text() == succeed(
        sys.executable, ROOT / "tools/make_stub.py"
    )


def test_asarray_picks_dtypes_and_rounds_once():
    assert [tenon.asarray(x).dtype for x in (1, 1.5, [True], np.float64(1), np.zeros(1, ">i2"))] == [
        "int64",
        "float32",
        "bool",
        "float64",
        "int16",
    ]
    assert tenon.asarray([0.1], dtype=float).tolist() == [0.1]
    assert tenon.asarray([2**63], dtype=np.uint64).item() == 2**63
    assert tenon.asarray(np.array([1.5], ml_dtypes.bfloat16)).dtype == tenon.bfloat16
    assert tenon.asarray(np.frombuffer(b"\0\0\0\xc0\x3f", "<f4", offset=1)).tolist() == [1.5]


def test_memory_is_shared_both_ways_and_outlives_its_first_owner():
    array = X.copy()
    alive = weakref.ref(array)
    x = tenon.asarray(array[:, ::-1])
    x += 1
    assert_array_equal(array, X + 1)
    back = np.asarray(x[:, ::-1])
    assert back.ctypes.data == array.ctypes.data
    del array, x
    gc.collect()
    assert_array_equal(back, X + 1)
    del back
    assert alive() is None


def test_copy_is_honoured():
    x = tenon.asarray(X, copy=True)
    x[...] = 0
    assert X.any()
    for refused in (lambda: tenon.asarray(X, dtype="int8", copy=False), lambda: tenon.asarray([1], copy=False)):
        with pytest.raises(ValueError, match="copy"):
            refused()
    assert not np.shares_memory(np.array(x), np.asarray(x))


def test_read_only_memory_stays_so():
    x = tenon.asarray(np.frombuffer(bytes(8), np.int32))
    with pytest.raises(ValueError, match="read-only"):
        x += 1
    assert not x.__array__(copy=False).flags.writeable
    np.asarray(x)[0] = 1
    assert x.tolist() == [0, 0]


@uses_numpys_dlpack_1
def test_read_only_memory_stays_so_through_dlpack():
    x = tenon.from_dlpack(np.frombuffer(bytes(8), np.int32))
    assert not np.from_dlpack(x, copy=False).flags.writeable
    np.from_dlpack(x)[0] = 1
    assert x.tolist() == [0, 0]


@uses_numpys_dlpack_1
def test_a_view_that_repeats_elements_is_exported_as_a_copy():
    x = tenon.ones(1)
    np.from_dlpack(tenon.broadcast_to(x, 3))[0] = 5
    assert x.tolist() == [1]


@pytest.mark.parametrize("op", [operator.mul, operator.sub, operator.pow, operator.lt, operator.eq, operator.matmul])
def test_an_array_and_a_tensor_give_an_array_in_either_order(op):
    a, b = X[0, :, :3], X[1, :, :3] / 8
    for result in (op(a, tenon.asarray(b)), op(tenon.asarray(a), b)):
        assert_array_equal(result, op(a, b), strict=True)
        assert isinstance(result, np.ndarray)


def test_a_numpy_scalar_and_a_tensor_give_a_tensor():
    x = tenon.ones(2)
    assert [type(y) for y in (np.float32(2) * x, np.int64(2) + x, np.float64(2) > x)] == [tenon.Tensor] * 3


def test_an_event_is_done_once_its_work_is(monkeypatch):
    monkeypatch.setenv("TENON_BACKEND_PATH", str(BUILD / "tests"))
    before = tenon.memory_stats("mock").in_use
    with tenon.Stream("mock") as stream:  # Its work runs only when something waits for it.
        x = tenon.ones(1024, device="mock")
    event = stream.record()
    assert not event.is_done()
    event.synchronize()
    assert event.is_done()
    assert tenon.memory_stats("mock").in_use - before == 4096
    x.freeze()
    with pytest.raises(ValueError, match="read-only"):
        x += 1


def test_streams_of_two_devices_end_in_any_order():
    first, second = tenon.Stream("cpu"), tenon.Stream("reference")
    first.__enter__()
    with second:
        first.__exit__()
    with pytest.raises(ValueError, match="innermost"):
        first.__exit__()


def test_a_small_first_convolution_leaves_the_threads_alone():
    script = (
        "import numpy, tenon; ones = lambda *shape: tenon.asarray(numpy.ones(shape, 'f4'));"
        "tenon.conv(ones(1, 3, 224, 224), ones(1, 3, 1, 1)); print(tenon.thread_count())"
    )
    assert succeed(sys.executable, "-c", script, PYTHONPATH=BUILD / "bindings/python", OMP_NUM_THREADS="3") == "3\n"


@uses_numpys_dlpack_1
def test_a_producer_is_asked_to_move_its_values_to_the_device():
    class OnAnotherKindOfDevice:
        def __dlpack_device__(self):
            return 10, 0  # ROCm.

        def __dlpack__(self, *, stream, max_version, copy, dl_device=None):
            assert (dl_device, stream) == ((1, 0), None)
            return X.__dlpack__(max_version=max_version)

    for take in (tenon.from_dlpack, tenon.asarray):
        assert_array_equal(take(OnAnotherKindOfDevice(), device="cpu"), X)


def test_dlpack_from_before_version_1():
    class Old:
        def __init__(self, array):
            self.array = array

        def __dlpack__(self, stream=None):
            return self.array.__dlpack__()

        def __dlpack_device__(self):
            return (1, 0)

    assert np.shares_memory(np.from_dlpack(Old(tenon.from_dlpack(Old(X)))), X)


def test_numpy_takes_a_tensor_on_any_device(device):
    x = tenon.asarray(X, dtype="bfloat16", device=device)
    with tenon.Stream(device):
        y = x.T + 1
    assert_array_equal(np.asarray(y, np.float32), X.T + 1, strict=True)
    assert (y.shape, y.ndim, y.size, len(y), y.device.split(":")[0]) == ((4, 3, 2), 3, 24, 4, device)


def test_numbers_and_iteration():
    x = tenon.asarray([1.5, 2])
    assert (float(x[0]), int(x[0]), bool(x[0] > 2), [item.item() for item in x]) == (1.5, 1, False, [1.5, 2])
    assert (np.float64(3) - x * np.int8(2)).tolist() == [0, -1]
    x[0] = 7
    x[1:] = [9]
    assert x.tolist() == [7, 9]


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (ValueError, "inner sizes differ", lambda x: x @ x),
        (ValueError, "axis 3", lambda x: tenon.flip(x, 3)),
        (ValueError, "'cubic' is not one of nearest", lambda x: tenon.interpolate(x, 2, mode="cubic")),
        (ValueError, "16", lambda x: tenon.zeros([1] * 17)),
        (ValueError, "24", bool),
        (TypeError, "'float128' is not one of bool", lambda x: x.astype("float128")),
        (TypeError, "bfloat16", lambda x: np.asarray(x.astype("bfloat16"))),
        (TypeError, "complex", lambda x: tenon.asarray([1j])),
        (TypeError, "unsupported operand", lambda x: x + "1"),
        (TypeError, "length", lambda x: list(x[0, 0, 0])),
        (IndexError, "2", lambda x: x[2]),
        (IndexError, "too many", lambda x: x[0, 0, 0, 0]),
        (IndexError, "take", lambda x: x[[0, 1]]),
        (RuntimeError, "unknown backend 'tpu'", lambda x: x.to("tpu")),
        (MemoryError, "bytes", lambda x: tenon.zeros(1 << 50)),
        (BufferError, "stream", lambda x: x.__dlpack__(stream=5)),
        (FileNotFoundError, "absent.npy", lambda x: tenon.load("absent.npy")),
    ],
)
def test_errors_are_fitting(error, words, call):
    with pytest.raises(error, match=words):
        call(tenon.asarray(X))


@pytest.mark.parametrize("work", [lambda x: x @ x, tenon.exp], ids=["matmul", "exp"])
def test_long_work_releases_the_gil(work):
    x = tenon.ones((400, 400), device="reference")
    finished = []
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # So that only the op can hand the GIL back.
    thread = threading.Thread(target=lambda: finished.append([work(x) for _ in range(20)]))
    thread.start()
    overlapped = not finished
    thread.join()
    sys.setswitchinterval(interval)
    assert overlapped


def test_layers_take_their_options():
    x = tenon.asarray([[[1.0, -2, 3, 4]]])
    pair = tenon.ones((1, 1, 2))
    assert tenon.conv(x, pair, tenon.ones(1), padding=[(1, 0)], stride=2, activation="relu").tolist() == [[[2, 2]]]
    assert tenon.conv(x, pair, padding="same").tolist() == [[[-1, 1, 7, 4]]]
    assert tenon.conv_transpose(x[..., :2], pair, stride=2, output_padding=1).tolist() == [[[1, 1, -2, -2, 0]]]
    assert tenon.max_pool(x, 3, ceil_mode=True).tolist() == [[[3, 4]]]
    assert tenon.average_pool(x, 2, padding=1, count_include_pad=False).tolist() == [[[1, 0.5, 4]]]
    assert tenon.linear(x[0], tenon.ones((1, 4)), tenon.ones(1)).tolist() == [[7]]
    normal = (X - X.mean(-1, keepdims=True)) / np.sqrt(X.var(-1, keepdims=True) + 1)
    assert_allclose(tenon.layer_norm(tenon.asarray(X), epsilon=1), normal, atol=1e-6)
    assert_allclose(tenon.instance_norm(tenon.asarray(X), None, tenon.ones(3), epsilon=1), normal + 1, atol=1e-6)


def test_an_lstm_continues_from_its_state():
    lstm = tenon.Rnn("lstm", [[tenon.ones((4, 1)), tenon.ones((4, 1))]])
    hidden = cell = 0
    state = None
    for value in (0.5, -1):
        gate = 1 / (1 + np.exp(-(value + hidden)))
        cell = gate * (cell + np.tanh(value + hidden))
        hidden = gate * np.tanh(cell)
        output, state = lstm(tenon.full((1, 1, 1), value, dtype="float32"), state)
    assert_allclose([output.item(), state[1].item()], [hidden, cell], atol=1e-6)
