"""The parts of the Python package that no earlier program uses."""

import math
import operator as op
import pickle
import threading
from pathlib import Path

import tenon as t

seven, two = t.asarray(7), t.asarray(2)
assert (seven - two).item() == 5 and "7" in repr(seven) and seven.__dlpack_device__() == (1, 0)

for reflected in (op.add, op.mul, op.truediv, op.floordiv, op.mod, op.pow):
    assert reflected(7, two).item() == reflected(7, 2)
for reflected in (op.and_, op.or_, op.xor, op.lshift, op.rshift):
    assert reflected(7, two).item() == reflected(7, 2)

for in_place in (op.isub, op.imul, op.ifloordiv, op.imod, op.ipow, op.iand, op.ior, op.ixor, op.ilshift, op.irshift):
    x = t.asarray(7)
    in_place(x, two)
    assert x.item() == in_place(7, 2)
x = t.asarray(7.0)
x /= 2
assert x.item() == 3.5

half = t.asarray(0.5)
assert math.isclose(t.tan(half).item(), math.tan(0.5), rel_tol=1e-6)
assert math.isclose(t.asin(half).item(), math.asin(0.5), rel_tol=1e-6)
assert math.isclose(t.acos(half).item(), math.acos(0.5), rel_tol=1e-6)
assert math.isclose(t.atan(half).item(), math.atan(0.5), rel_tol=1e-6)
assert math.isclose(t.sinh(half).item(), math.sinh(0.5), rel_tol=1e-6)
assert math.isclose(t.cosh(half).item(), math.cosh(0.5), rel_tol=1e-6)
assert math.isclose(t.asinh(half).item(), math.asinh(0.5), rel_tol=1e-6)
assert math.isclose(t.acosh(two).item(), math.acosh(2), rel_tol=1e-6)
assert math.isclose(t.atanh(half).item(), math.atanh(0.5), rel_tol=1e-6)
assert math.isclose(t.atan2(x1=half, x2=-1).item(), math.atan2(0.5, -1), rel_tol=1e-6)

model = t.onnx.Model(Path(__file__).parents[1] / "0.1" / "stored" / "affine.onnx")
assert "batch" in repr(model.inputs["x"])
assert pickle.loads(pickle.dumps(model)).inputs.keys() == {"x"} and pickle.loads(pickle.dumps(seven)).item() == 7

for name in ("saved.npz", "saved.safetensors"):
    saved = t.load(name)
    assert saved["counts"].tolist() == [[1, -2], [3, 1 << 40]] and saved["größe"].tolist() == [0.5] * 100
assert t.TensorFile("saved.safetensors").metadata == {"release": "0.2"}
stored = pickle.loads(Path("objects.pickle").read_bytes())
assert stored["tensor"].dtype == t.bfloat16 and stored["tensor"].tolist() == [[0.5, 1, 2], [-4, 8, 16]]
assert stored["model"].run({"x": t.ones((1, 3))})["y"].tolist() == [[3, 12]]

model = t.onnx.Model(
    "custom.onnx",
    threads=1,
    optimization="basic",
    skip_passes=["merge-repeats"],
    precision="tf32",
    memory_limit=1 << 20,
    append_in_place=True,
    weight_bits=8,
    int8_activations=True,
    exact=False,
    seed=1,
    warm_up={"n": (1, 4)},
    operators={("com.example", "Scale"): lambda x, factor, mode: x * factor},
)
assert (model.producer, model.version, model.metadata) == ("maker", 7, {"unit": "metres"}) and model.description
y = t.zeros(2)
model.run({"x": t.asarray([1.0, 2.0])}, outputs=["scaled"], out={"scaled": y}, cancel=threading.Event())
assert y.tolist() == [3, 6]
assert not model.inputs["x"].is_sequence and not model.inputs["x"].is_optional

pair = t.asarray([0.0, 3.0])
assert t.einsum("i,i", pair, pair).item() == 9 and t.nonzero(pair)[0].item() == 1
assert t.unique(pair, axis=0)[3].shape == (2,)
assert t.nms(t.asarray([[0, 0, 2, 2]] * 2), pair, iou_threshold=0.5, score_threshold=-1, max_count=2).item() == 1
image, grid = t.reshape(pair, (1, 1, 2)), t.zeros((1, 1, 1))
assert t.grid_sample(image, grid, mode="linear", padding="border", align_corners=True).item() == 1.5

heads, one = t.reshape(pair, (1, 1, 2, 1)), t.asarray([1])
limits = {"causal": True, "scale": 1.0, "lengths": one + 1, "window": 1, "soft_cap": 5.0}
assert t.sum(t.attention(heads, heads, heads, mask=pair >= 0, **limits)).item() == 3
turned = t.rotary_embedding(t.reshape(pair, (1, 1, 1, 2)), t.zeros((1, 1)), t.ones((1, 1)), interleaved=True)
assert turned.tolist() == [[[[-3, 0]]]]
assert t.sample_logits(pair, one[0], one[0], temperature=0.5, top_k=2, top_p=0.5).item() == 1
t.slice_update(pair, t.ones((1,)), one, axis=0)
assert pair.tolist() == [0, 1]

t.scatter(pair, one, t.ones(1) * 3, 0, out=pair)
t.scatter_add(pair, one, t.ones(1), 0, out=pair)
pair.freeze()
assert pair.tolist() == [0, 4]

stream = t.Stream()
event = stream.record()
stream.wait(event=event)
event.synchronize()
assert isinstance(event, t.Event) and event.is_done()
memory = t.memory_stats(device="cpu")
assert isinstance(memory, t.MemoryStats) and memory.peak_in_use >= memory.in_use > 0
assert memory.cached >= 0 and memory.allocations >= memory.system_allocations

with t.ExactScope(on=True):
    assert t.is_exact()
assert not t.is_exact()
