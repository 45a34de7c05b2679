"""Every name and keyword of the Python package. It runs in a copy of stored/."""

import pickle
from pathlib import Path

import numpy as np
import tenon as t


def same(actual, expected):
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(np.asarray(actual, "f8"), expected, rtol=1e-3, atol=1e-4)


# The runtime
dtypes = [t.bool, t.int8, t.int16, t.int32, t.int64, t.uint8, t.uint16, t.uint32, t.uint64, t.float16, t.bfloat16]
dtypes += [t.float32, t.float64, t.float8_e4m3fn, t.float8_e5m2]
assert [t.zeros(1, dtype=dtype).dtype for dtype in dtypes] == list(t.DType)[:15]
assert pickle.loads(b"ctenon\nDType\n(Vint8\ntR.") == "int8"
assert t.__version__ and t.default_device() == "cpu" and "reference" in t.backend_names()
t.set_thread_count(count=1)
assert t.thread_count() == 1
t.set_memory_limit(limit=None, device="cpu")
t.release_cached_memory(device="cpu")
with t.Stream(device="cpu") as stream:
    stream.synchronize()
    t.synchronize(device="cpu")

# Tensors
X = np.array([[1, 4], [3, 2]], "f4")
x = t.asarray(X, dtype="float32", device="cpu", copy=True)
assert isinstance(x, t.Tensor) and (x.shape, x.strides, x.ndim, x.size, x.device) == ((2, 2), (2, 1), 2, 4, "cpu")
assert x.T.shares_storage(other=x.mT) and x.reshape(shape=4).tolist() == [1, 4, 3, 2] and x[1, 0].item() == 3
assert (len(x), int(x[0, 1]), float(x[0, 0]), bool(x[0, 0]), len(list(x))) == (2, 4, 1, True, 2)
assert x.to(device="reference", dtype=t.int8, copy=False).to(t.int16).to_device(device="cpu").dtype == "int16"
same(x.astype(dtype="int8", copy=True, device=None) + t.astype(x, dtype=t.float64, copy=False, device="cpu"), X * 2)
same(t.from_dlpack(np.from_dlpack(x), device="cpu", copy=False)[None, ..., ::-1], X[None, ..., ::-1])
same(t.reshape(x, shape=(4, 1)), X.reshape(4, 1))
same(t.broadcast_to(t.squeeze(t.expand_dims(x, axis=0), axis=0), shape=(3, 2, 2)), [X] * 3)
same(t.flip(t.permute_dims(x, axes=(1, 0)) + t.matrix_transpose(x), axis=0), X.T[::-1] * 2)
assert t.empty(shape=3).shape == (3,) and t.empty_like(x, dtype="int8", device="cpu").shape == (2, 2)
same(
    t.zeros_like(x) + t.ones_like(x) + t.full_like(x, fill_value=2) + t.ones(2) + t.full(2, fill_value=1), [[5] * 2] * 2
)
same(t.arange(start=1, stop=4, step=2) + t.linspace(0, stop=1, num=2) + t.eye(n_rows=1, n_cols=2), [[2, 4]])
random = t.Generator(seed=1, position=10)
same(
    random.uniform(shape=2, low=1, high=1.0001)
    + random.normal(2, mean=3, deviation=0)
    + random.integers(2, low=5, high=6),
    [9, 9],
)
assert (random.seed, random.position) == (1, 13)

# Element-wise ops
seven, two = t.asarray(7), t.asarray(2)
UNARY = {
    t.negative: -2, t.abs: 2, t.sign: 1, t.floor: 2, t.ceil: 2, t.round: 2, t.sqrt: 1.4142, t.rsqrt: 0.7071,
    t.reciprocal: 0.5, t.exp: 7.3891, t.expm1: 6.3891, t.log: 0.6931, t.log1p: 1.0986, t.sin: 0.9093,
    t.cos: -0.4161, t.tanh: 0.964, t.erf: 0.9953, t.isnan: 0, t.isinf: 0, t.logical_not: 0, t.bitwise_invert: -3,
    t.relu: 2, t.sigmoid: 0.8808, t.hard_swish: 1.6667, t.silu: 1.7616, t.gelu: 1.9545, t.gelu_tanh: 1.9546,
    t.softplus: 2.1269, t.mish: 1.944
}  # fmt: skip
BINARY = {
    t.add: 9, t.subtract: 5, t.multiply: 14, t.divide: 3.5, t.floor_divide: 3, t.remainder: 1, t.pow: 49,
    t.minimum: 2, t.maximum: 7, t.equal: 0, t.not_equal: 1, t.less: 0, t.less_equal: 0, t.greater: 1,
    t.greater_equal: 1, t.logical_and: 1, t.logical_or: 1, t.logical_xor: 0, t.bitwise_and: 2, t.bitwise_or: 7,
    t.bitwise_xor: 5, t.bitwise_left_shift: 28, t.bitwise_right_shift: 1
}  # fmt: skip
for op, value in UNARY.items():
    same(op(x=two, out=None), value)
for op, value in BINARY.items():
    same(op(x1=seven, x2=2, out=None), value)
same(
    t.stack([seven + 2, 2 - seven, seven * 2, seven / 2, seven // 2, seven % 2, seven**2, -two, +two, abs(two)]),
    [9, -5, 14, 3.5, 3, 1, 49, -2, 2, 2],
)
same(t.stack([seven & 2, seven | 8, seven ^ 2, seven << 1, seven >> 1, ~two]), [2, 15, 5, 14, 3, -3])
same(t.stack([seven == 2, seven != 2, seven < 2, seven <= 2, seven > 2, seven >= 2]), [0, 1, 0, 0, 1, 1])
same(t.stack([t.leaky_relu(-two, slope=0.5), t.prelu(-two, slope=seven), t.elu(-two, alpha=2)]), [-1, -14, -1.7293])
y = t.where(condition=seven > 2, x1=t.clip(seven, min=2, max=5), x2=t.hard_sigmoid(two, slope=0.1, offset=0.2))
t.axpby(alpha=2, x=two, beta=2, y=y)
y += 1
y[...] = y * 2
same(y, 30)

# The other ops
for op, theirs in {
    t.mean: np.mean,
    t.min: np.min,
    t.max: np.max,
    t.any: np.any,
    t.all: np.all,
    t.argmin: np.argmin,
    t.argmax: np.argmax,
}.items():
    same(op(x, axis=1, keepdims=True), theirs(X, 1, keepdims=True))
same(t.sum(x, axis=(0, 1), dtype="int8") + t.prod(x, keepdims=False) + t.logsumexp(x), 38.4402)
same(t.var(x, axis=0, correction=1) + t.std(x, 1) + t.cumulative_sum(x, axis=0)[1], [7.5, 8.5])
same(t.sort(x, axis=1, descending=True, stable=True) + t.argsort(x), [[4, 2], [4, 2]])
values, indices = t.topk(x, k=1, axis=0, largest=False)
same(t.take(x, indices=indices[0], axis=1) + t.take_along_axis(x, indices=indices, axis=0), [[2, 6], [4, 4]])
same(t.scatter(x, indices=indices, updates=values * 0, axis=0) + t.scatter_add(x, indices, values, 0), [[2, 8], [6, 4]])
same(t.concat(arrays=t.split(x, count=2, axis=1), axis=0), X.T.reshape(4, 1))
same(t.tile(t.tril(x, k=-1) + t.triu(x, k=1), repetitions=(1, 2))[0], [0, 4, 0, 4])
for mode in ("constant", "reflect", "edge"):
    same(t.pad(x[0], widths=[(1, 0)], mode=mode, value=None), np.pad(X[0], (1, 0), mode))
same(t.matmul(x1=x, x2=x, out=t.empty((2, 2))) + x @ x, X @ X * 2)
same(t.softmax(x, axis=0)[0] + t.log_softmax(x)[1], [-0.1941, -0.4325])

# Layers
same(t.layer_norm(x[0], weight=x[0], bias=x[1], epsilon=0, axis=0) + t.rms_norm(x[0]), [2.343, 7.372])
x, pair, one = t.asarray([[[1.0, -2, 3, 4]]]), t.ones((1, 1, 2)), t.ones(1)
for name, value in {
    "relu": 2,
    "gelu": 1.9545,
    "gelu_tanh": 1.9546,
    "silu": 1.7616,
    "sigmoid": 0.8808,
    "tanh": 0.964,
}.items():
    same(t.linear(one, weight=one[None], bias=one, activation=name), [value])
same(t.conv(x, weight=pair, bias=one, stride=2, padding=[(1, 0)], dilation=1, groups=1, activation="relu"), [[[2, 2]]])
same(t.conv(x, pair, padding="same")[..., :3] + t.conv(x, pair, padding="valid"), [[[-2, 2, 14]]])
same(t.conv_transpose(pair, pair, one, stride=2, padding=1, output_padding=1), [[[2, 2, 2]]])
same(t.max_pool(x, kernel=3, stride=3, padding=0, dilation=1, ceil_mode=True), [[[3, 4]]])
same(t.average_pool(x, 2, padding=1, count_include_pad=False), [[[1, 0.5, 4]]])
same(t.adaptive_max_pool(x, sizes=1) + t.adaptive_average_pool(x, 1), [[[5.5]]])
for mode, value in {"nearest": [1, 3], "linear": [-0.5, 3.5], "linear_aligned": [1, 4]}.items():
    same(t.interpolate(x, sizes=2, mode=mode), [[value]])
same(t.batch_norm(x, mean=one, variance=one * 4, weight=one * 2, bias=one, epsilon=0), [[[1, -2, 3, 4]]])
same((t.instance_norm(x) + t.group_norm(x, groups=1))[0, 0, 0], -0.4364)
half = t.full((1, 1, 1), 0.5)
for cell, gates, value in [
    ("lstm", 4, 0.1743),
    ("gru", 3, 0.1745),
    ("gru_reset_before", 3, 0.1745),
    ("tanh", 1, 0.4621),
]:
    same(t.Rnn(cell=cell, weights=[[t.ones((gates, 1))] * 2], order="batch_time_features")(half)[0], [[[value]]])
both = t.Rnn("relu", [[one[None], one[None], one, one]] * 2, direction="both", order="batch_features_time")
same(both(x=half, state=t.ones((2, 1, 1)), lengths=[1])[1], [[[3.5]]] * 2)

# Files and models
M = np.arange(6).reshape(2, 3)
same(t.load("x.npy", dtype="int8", device="cpu"), M)
same(t.load_raw(path="x.raw", shape=(2, 3), stored="float32", dtype=None, device=None), M)
for name, kind in {
    "all.npz": "npz",
    "all.safetensors": "safetensors",
    "shards.safetensors.index.json": "safetensors_index",
}.items():
    file = t.TensorFile(source=name)
    assert (file.format, file.names, file.load(name="n", dtype=None, device=None).item()) == (kind, ["n", "x"], 7)
    same(file.load_all(dtype="float16", device="cpu")["x"], M)
t.save("p.safetensors", {"x": M}, metadata={"k": "v"}, compress=False, shard_bytes=None)
assert t.TensorFile(Path("p.safetensors").read_bytes()).metadata == {"k": "v"}
t.save_raw(path="p.raw", x=one)
assert Path("p.raw").stat().st_size == 4

f = t.compile(lambda a, b: a * b + 1, capacity=2)
same(f(f(one, one), one, out=t.empty(1)), [3])
model = t.onnx.Model(source=Path("affine.onnx").read_bytes(), device="cpu", folder=".")
same(model.run(inputs={"x": np.ones((1, 3), "f4")})["y"], [[3, 12]])
port = model.inputs["x"]
assert isinstance(port, t.onnx.Port) and (port.name, port.dtype, port.shape) == ("x", t.float32, ("batch", 3))
assert (list(model.outputs), model.device) == (["y"], "cpu")
