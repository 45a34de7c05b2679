"""The random operators: their distributions, and their seeds."""

import math

import numpy as np
import pytest
from onnx import TensorProto
from onnx.helper import make_node as node
from onnx_graphs import make_model
from onnx_support import load

COUNT = 20_000
X = np.zeros(COUNT, "f4")


def drawing(*nodes, x=X, **options):
    model = load(make_model(nodes, {"x": x}, [each.output[0] for each in nodes]), **options)
    return lambda: [np.asarray(y) for y in model.run({"x": x}).values()]


def normal(x):
    return np.vectorize(math.erfc)(-(x - 3) / 2 / math.sqrt(2)) / 2


def uniform(x):
    return (x + 1) / 5


@pytest.mark.parametrize(
    ("operator", "dtype", "distribution"),
    [
        (node("RandomNormal", [], ["y"], shape=[COUNT], mean=3.0, scale=2.0), "f4", normal),
        (node("RandomNormalLike", ["x"], ["y"], mean=3.0, scale=2.0, dtype=TensorProto.FLOAT16), "f2", normal),
        (node("RandomUniform", [], ["y"], shape=[COUNT], low=-1.0, high=4.0, dtype=TensorProto.DOUBLE), "f8", uniform),
        (node("RandomUniformLike", ["x"], ["y"], low=-1.0, high=4.0), "f4", uniform),
    ],
    ids=lambda each: getattr(each, "op_type", ""),
)
def test_each_run_draws_anew_from_the_distribution(operator, dtype, distribution, device):
    draw = drawing(operator, device=device, seed=0)
    runs = [draw()[0] for _ in range(4)]
    for y in runs:
        assert (y.shape, y.dtype) == ((COUNT,), dtype)
        distance = abs(distribution(np.sort(y).astype("f8")) - np.arange(COUNT) / COUNT).max()  # Kolmogorov's.
        assert distance < 2.2 / math.sqrt(COUNT)
    assert abs(np.corrcoef(runs) - np.eye(4)).max() < 0.04


def test_multinomial_follows_its_logits(device):
    chances = np.array([[0.1, 0, 0.6, 0.3, 0], [0, 0.25, 0.25, 0, 0.5]])
    with np.errstate(divide="ignore"):
        logits = np.log(chances, dtype="f4") + 100
    [y] = drawing(node("Multinomial", ["x"], ["y"], sample_size=COUNT), x=logits, device=device, seed=0)()
    assert (y.shape, y.dtype) == ((2, COUNT), "i4")
    shares = np.stack([np.bincount(row, minlength=5) for row in y]) / COUNT
    np.testing.assert_allclose(shares, chances, rtol=0.06)


TWINS = [node("RandomUniformLike", ["x"], [name]) for name in "ab"]


@pytest.mark.parametrize("x", [X, X[:3]], ids=["long", "short"])
def test_a_seed_repeats_every_run_on_every_backend(x, device):
    first = drawing(*TWINS, x=x, device="reference", seed=7, optimization="none")
    again = drawing(*TWINS, x=x, device=device, seed=7)
    runs = [again() for _ in range(4)]
    np.testing.assert_array_equal(runs, [first() for _ in runs])
    assert len({y.tobytes() for run in runs for y in run}) == 8  # Nothing is folded or merged.
    assert not np.array_equal(drawing(*TWINS, x=x, seed=8)(), runs[0])


def test_without_the_option_only_a_nodes_own_seed_repeats():
    nodes = [node("RandomUniformLike", ["x"], ["a"], seed=1.0), node("RandomUniformLike", ["x"], ["b"])]
    first, second = (drawing(*nodes)() for _ in range(2))
    assert [np.array_equal(*pair) for pair in zip(first, second, strict=True)] == [True, False]
    assert not np.array_equal(drawing(*nodes, seed=2)()[0], first[0])
