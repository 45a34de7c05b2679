"""Seeded comparisons of the ops with NumPy's, on any view."""

import operator

import numpy as np
import pytest
import tenon
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40, phases=[Phase.generate])

INTEGERS = ["int8", "uint8", "int32", "uint64"]
FLOATS = ["float16", "float32", "float64"]
SHAPES = arrays.array_shapes(min_dims=1, max_dims=3, max_side=6)


@st.composite
def views(draw, dtype, shape=SHAPES, elements=None):
    x = draw(arrays.arrays(dtype, shape, elements=elements))
    return draw(st.sampled_from([x, np.asfortranarray(x).reshape(x.shape), np.flip(np.flip(x).copy())]))


def moderate(dtype):
    return st.floats(0.5, 2, width=16) if dtype in FLOATS else None


def expect_alike(ours, theirs, *inputs, slack=1, **keywords):
    with np.errstate(all="ignore"):
        expected = np.asarray(theirs(*inputs, **keywords))
    actual = np.asarray(ours(*map(tenon.asarray, inputs), **keywords))
    tolerance = slack * {"float16": 2e-3, "float32": 2e-6, "float64": 2e-14}.get(expected.dtype.name, 0)
    if tolerance:
        np.testing.assert_allclose(actual, expected, tolerance, tolerance, strict=True)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


def cases(names, dtypes):
    return [(name, dtypes) for name in names.split()]


@pytest.mark.parametrize(
    ("name", "dtypes"),
    cases("negative abs sign floor ceil round isnan isinf logical_not", INTEGERS + FLOATS)
    + cases("sqrt reciprocal exp expm1 log log1p sin cos tanh", FLOATS)
    + cases("bitwise_invert", ["bool", *INTEGERS]),
)
@seeded
@given(st.data())
def test_unary(name, dtypes, data):
    expect_alike(getattr(tenon, name), getattr(np, name), data.draw(views(data.draw(st.sampled_from(dtypes)))))


@pytest.mark.parametrize(
    ("name", "dtypes"),
    cases("add sub mul eq ne lt le gt ge minimum maximum logical_and logical_or logical_xor", INTEGERS + FLOATS)
    + cases("floordiv mod and_ or_ xor lshift rshift", INTEGERS)
    + cases("truediv pow", FLOATS),
)
@seeded
@given(st.data())
def test_binary(name, dtypes, data):
    dtype = data.draw(st.sampled_from(dtypes))
    shapes = data.draw(arrays.mutually_broadcastable_shapes(num_shapes=2, min_side=0, max_side=5)).input_shapes
    ours, theirs = (getattr(operator if hasattr(operator, name) else library, name) for library in (tenon, np))
    expect_alike(ours, theirs, *(data.draw(views(dtype, shape)) for shape in shapes))


@pytest.mark.parametrize(
    ("name", "dtypes"),
    cases("sum prod min max any all argmin argmax", INTEGERS + FLOATS[1:]) + cases("mean var std", FLOATS[1:]),
)
@seeded
@given(st.data())
def test_reductions(name, dtypes, data):
    dtype = data.draw(st.sampled_from(dtypes))
    x = data.draw(views(dtype, arrays.array_shapes(max_side=4), moderate(dtype)))
    axis = (
        st.none()
        | st.integers(-x.ndim, x.ndim - 1)
        | (st.nothing() if "arg" in name else arrays.valid_tuple_axes(x.ndim))
    )
    keywords = {"axis": data.draw(axis), "keepdims": data.draw(st.booleans())}
    expect_alike(getattr(tenon, name), getattr(np, name), x, slack=4, **keywords)


@pytest.mark.parametrize("name", ["sort", "argsort", "cumulative_sum", "flip", "expand_dims"])
@seeded
@given(views("int32") | views("float32", elements=moderate("float32")), st.data())
def test_along_an_axis(name, x, data):
    stable = {"stable": True} if "sort" in name else {}
    expect_alike(getattr(tenon, name), getattr(np, name), x, axis=data.draw(st.integers(-x.ndim, x.ndim - 1)), **stable)


@seeded
@given(
    st.sampled_from(INTEGERS + FLOATS[1:]),
    arrays.mutually_broadcastable_shapes(signature=np.matmul.signature),
    st.data(),
)
def test_matmul(dtype, shapes, data):
    expect_alike(
        operator.matmul,
        operator.matmul,
        *(data.draw(views(dtype, shape, moderate(dtype))) for shape in shapes.input_shapes),
    )


@seeded
@given(views("int32"), st.data())
def test_indexing(x, data):
    key = data.draw(arrays.basic_indices(x.shape, allow_newaxis=True))
    expect_alike(operator.itemgetter(key), operator.itemgetter(key), x)

    def assigned(y):
        y = y + 0
        y[key] = 7
        return y

    expect_alike(assigned, assigned, x)


@seeded
@given(views("float32", elements=st.floats(-50, 50, width=32)))
def test_softmax(x):
    expect_alike(tenon.softmax, lambda y, axis: np.exp(y) / np.exp(y).sum(axis, keepdims=True), x, axis=0)


def test_float32_powers_with_an_exponent_for_each_base(device):
    edges = np.array(
        [0, -0.0, 1, -1, 2, -2, 3, 0.5, 1e-45, 1e-30, 3e38, -3e38, np.inf, -np.inf, np.nan, 127, -149], "f4"
    )
    random = np.random.default_rng(0)
    x = np.concatenate([np.repeat(edges, edges.size), random.lognormal(0, 4, 1000)], dtype="f4")
    y = np.concatenate([np.tile(edges, edges.size), random.normal(0, 5, 1000)], dtype="f4")
    with np.errstate(all="ignore"):
        expected = np.power(x.astype("f8"), y.astype("f8")).astype("f4")
    bases = tenon.asarray(x.copy(), device=device)
    tenon.pow(bases, tenon.asarray(y, device=device), out=bases)
    is_checked = (device != "vulkan") | (x != edges[8])  # A device may take a subnormal for zero.
    np.testing.assert_allclose(np.asarray(bases)[is_checked], expected[is_checked], 2e-6, 1.2e-38)
