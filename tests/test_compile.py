import gc
import sys
import weakref
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tenon
from conftest import BUILD, succeed


def test_a_function_is_recorded_once_and_gives_numpys_values(device):
    runs = []

    @tenon.compile
    def f(a, b):
        runs.append(a.shape)
        return tenon.tanh(a * b + a) * 0.5 - b

    def call(seed):
        a, b = np.random.default_rng(seed).normal(size=(2, 3, 50)).astype("f4")
        result = f(tenon.asarray(a, device=device), tenon.asarray(b, device=device))
        np.testing.assert_allclose(result, np.tanh(a * b + a) * 0.5 - b, atol=1e-6)

    call(0)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(call, range(40)))
    assert runs == [(3, 50)]
    assert f.__name__ == "f"


@pytest.mark.parametrize("form", [tuple, list, namedtuple("Pair", "a b")._make])
def test_results_keep_their_form_and_may_go_into_outputs(form):
    step = tenon.compile(lambda a, b: form([b, a + b]))
    state = step(tenon.asarray([0]), tenon.asarray([1]))
    for _ in range(9):
        assert step(*state, out=state) is state
    assert type(step(*state)) is type(form([1, 2]))
    assert [x.item() for x in state] == [55, 89]


def test_a_generator_moves_on_and_a_captured_tensor_is_live():
    random, total = tenon.Generator(1), tenon.zeros(3)

    def add_noise():
        nonlocal total
        total += random.uniform(3)

    f = tenon.compile(add_noise)
    assert [f() for _ in range(4)] == [None] * 4
    again = tenon.Generator(1)
    assert total.tolist() == sum(again.uniform(3) for _ in range(4)).tolist()


def test_host_data_in_the_function_is_a_constant(device):
    @tenon.compile
    def f(x):
        total, local = tenon.asarray([0, 0], device=device), np.zeros(2, int)
        total += x
        for i in range(3):
            local[:] = i
            total = total + tenon.asarray(local, device=device)
        return total

    assert [f(tenon.asarray([i, 1], device=device)).tolist() for i in range(4)] == [[3 + i, 4] for i in range(4)]
    with pytest.raises(ValueError, match="itself wrapped"):
        tenon.compile(lambda x: tenon.asarray(np.zeros(2, "f4")).__iadd__(x))(tenon.ones(2))


def test_small_views_of_a_large_tensor_take_little_memory(device):
    large, w = tenon.ones((4096, 4096), device=device), tenon.ones((8, 8), device=device)

    @tenon.compile
    def f(column):
        large[0, :8] = column[:8]
        return tenon.relu(large[:4, :8] @ w)

    other = tenon.ones((2048, 4096), device=device)
    tenon.set_memory_limit(120 << 20, device=device)
    try:
        assert [f(other[:, 1]).tolist() for _ in range(4)] == [[[8] * 8] * 4] * 4
    finally:
        tenon.set_memory_limit(None, device=device)


def test_errors_name_their_cause():
    x = tenon.ones(2)
    with pytest.raises(ValueError, match=r"item.*cannot be recorded"):
        tenon.compile(lambda a: a if tenon.sum(a) > 0 else -a)(x)
    with pytest.raises(BufferError, match="cannot be recorded"):
        tenon.compile(lambda a: tenon.asarray(np.asarray(a)))(x)
    with pytest.raises(TypeError, match="inputs must be tensors, not float"):
        tenon.compile(lambda a, b: a * b)(x, 2.0)
    with pytest.raises(TypeError, match="results must be tensors, not dict"):
        tenon.compile(lambda a: {"a": a})(x)
    with pytest.raises(ZeroDivisionError):
        tenon.compile(lambda a: a + 1 // 0)(x)
    assert (x + x).tolist() == [2, 2]


def test_a_model_that_holds_its_compiled_method_is_collected():
    class Model:
        def __init__(self):
            self.run = tenon.compile(self.forward)

        def forward(self, x):
            return x + 1

    model = Model()
    assert model.run(tenon.ones(1)).item() == 2
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None


def test_fused_kernels_come_from_disk_in_the_next_process_on_cuda(gpu, tmp_path):
    script = "import tenon; print(tenon.compile(lambda x: x * x + 1)(tenon.full(3, 2.0, device='cuda')).tolist())"

    def entries():
        environment = {"PYTHONPATH": BUILD / "bindings" / "python", "TENON_CACHE_DIR": tmp_path}
        assert succeed(sys.executable, "-c", script, **environment) == "[5.0, 5.0, 5.0]\n"
        return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in tmp_path.iterdir()}

    [entry] = first = entries()
    assert entries() == first
    entry.write_bytes(entry.read_bytes()[:-100] + bytes(range(100)))
    assert entries().keys() == first.keys() and not entry.read_bytes().endswith(bytes(range(100)))
