"""Writes expected.safetensors: small inputs, with what NumPy and PyTorch make of them in float64 and int32.

Run it with the packages of benchmarks/requirements.txt.
"""

import itertools
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch.nn import functional as f

torch.manual_seed(0)
torch.set_default_dtype(torch.float64)
torch.set_grad_enabled(False)
np.seterr(all="ignore")
saved = {}


def save(group, **tensors):
    saved.update({f"{group}/{name}": torch.tensor(np.asarray(value).copy()) for name, value in tensors.items()})


def snake(name):
    return "".join(f"_{c.lower()}" if c.isupper() else c for c in name)


def elementwise(group, a, b, unary, binary):
    aliases = {"bitwiseInvert": "invert", "bitwiseLeftShift": "left_shift", "bitwiseRightShift": "right_shift"}
    save(group, a=a, b=b, clip=np.clip(a, b, 2), where=np.where(a < b, a, b), relu=np.maximum(a, 0))
    for names, operands in ((unary, (a,)), (binary, (a, b))):
        save(group, **{name: getattr(np, aliases.get(name, snake(name)))(*operands) for name in names.split()})


UNARY = "negative abs sign floor ceil round isnan isinf logicalNot"
BINARY = (
    "add subtract multiply floorDivide remainder minimum maximum equal notEqual less lessEqual greater greaterEqual "
    "logicalAnd logicalOr logicalXor"
)
edges = np.array([0.0, -0.0, 0.5, 1, -1, 1.5, 2.5, -2.5, 1e-3, 0.3, -7.25, 30, -30, np.inf, -np.inf, np.nan])
a, b = edges[:, None], edges[None, [0, 2, 3, 4, 9, 10, 13, 15]]
elementwise("float", a, b, f"{UNARY} sqrt reciprocal exp expm1 log log1p sin cos tanh", f"{BINARY} divide pow")
t = torch.tensor(a)
gates = {"hardSwish": f.hardswish(t), "silu": f.silu(t), "gelu": f.gelu(t), "geluTanh": f.gelu(t, approximate="tanh")}
for name, value in {**gates, "mish": f.mish(t)}.items():  # Tenon takes the limits, where PyTorch may give NaN.
    save("float", **{name: torch.where(t.isinf(), t.relu(), value)})
save("float", rsqrt=t.rsqrt(), erf=t.erf(), leakyRelu=f.leaky_relu(t, 0.1), elu=f.elu(t, 1.5), sigmoid=t.sigmoid())
save(
    "float",
    hardSigmoid=np.clip(a / 6 + 0.5, 0, 1),
    softplus=f.softplus(t, threshold=99),
    prelu=np.where(a < 0, a * b, a),
)

a = np.array([0, 1, -1, 2, 7, -9, 100, 2**31 - 1, -(2**31)], np.int32)[:, None]
b = np.array([[0, 1, -1, 3, -4, 31, 32]], np.int32)
bitwise = "bitwiseAnd bitwiseOr bitwiseXor bitwiseLeftShift bitwiseRightShift"
elementwise("int", a, b, f"{UNARY} bitwiseInvert", f"{BINARY} {bitwise}")

x = torch.randn(3, 4, 5)
save("any", x=x)
for label, axes in (("1", (1,)), ("02", (0, 2)), ("all", (0, 1, 2))):
    names = ("sum", "prod", "mean", "var", "std", "min", "max")
    save(f"reduce{label}", **{name: getattr(np, name)(x.numpy(), axes) for name in names}, logsumexp=x.logsumexp(axes))
    save(f"reduce{label}", any=(x > 1).any(axes), all=(x > -1).all(axes))
save("any", argmin=x.argmin(1), argmax=x.argmax(), cumsum=x.cumsum(1), sampleVar=x.var(2, keepdim=True))
weight, bias = torch.randn(2, 4, 5)
save("any", softmax=x.softmax(1), logSoftmax=x.log_softmax(-1), weight=weight, bias=bias)
save("any", layerNorm=f.layer_norm(x, (4, 5), weight, bias), rmsNorm=f.rms_norm(x, (5,), weight[0], 1e-5))
save("any", matmul=x[:, None] @ x[:2].mT, linear=f.gelu(f.linear(x, weight, bias[:, 0])))
save("any", tile=x.tile(2, 1, 1, 2), tril=x.tril(-1), triu=x.triu(2), concat=torch.cat([x, x[:, :1]], 1))
save("pad", **{mode: np.pad(x, ((0, 0), (1, 0), (2, 11)), mode) for mode in ("constant", "reflect", "edge")})

ties = torch.tensor([[2, np.nan, -0.0, 2, 0, -np.inf, np.nan, 1], [5, 4, 4, np.inf, -1, 4, 0, -3]])
save("sort", x=ties, ascending=ties.argsort(stable=True), descending=ties.argsort(stable=True, descending=True))
indices = torch.randint(4, (3, 6, 5))
updates = torch.randn(3, 6, 5)
assigned = x.numpy().copy()
np.put_along_axis(assigned, indices.numpy(), updates.numpy(), 1)
save("index", indices=indices, updates=updates, gather=x.gather(1, indices), scatter=assigned)
save("index", scatterAdd=x.scatter_add(1, indices, updates), take=np.take(x.numpy(), indices[0].numpy() - 4, 2))

x, points = torch.randn(2, 2, 3, 4), torch.randn(2, 2, 4, 2) * 1.5
options = itertools.product(("nearest", "bilinear", "bicubic"), ("zeros", "border", "reflection"), (False, True))
save("grid", x=x, points=points, samples=torch.stack([f.grid_sample(x, points, *each) for each in options]))

save_file(saved, Path(__file__).with_name("expected.safetensors"))
