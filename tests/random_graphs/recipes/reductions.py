"""Reductions, and the other operators that work along an axis."""

from ..integers import integer
from ..table import RARE, recipe
from ..values import F16, F32, FLOATS, I32, NARROW_FLOATS, NUMBERS, Extent
from .elementwise import positive


def filled_axes(x):
    return [axis for axis, extent in enumerate(x.shape) if min(extent) > 0]


def can_be_ranked(x):
    return x.is_exact and filled_axes(x)


@recipe("ReduceSum", NUMBERS, where=lambda x: x.rank > 0, rounds=[F16], weight=2)
@recipe("ReduceL2", NARROW_FLOATS, where=lambda x: x.rank > 0)
@recipe("ReduceMax ReduceMin", NUMBERS, where=filled_axes, rounds=())
@recipe("ReduceMean", FLOATS, where=filled_axes)
@recipe("ReduceLogSumExp", NARROW_FLOATS, where=filled_axes, cancels=True)
@recipe("ReduceProd", NARROW_FLOATS, where=lambda x: x.rank > 0)
@recipe("ReduceL1", NUMBERS, where=lambda x: x.rank > 0, rounds=[F16], weight=RARE)
@recipe("ReduceSumSquare", NUMBERS, where=lambda x: x.rank > 0, weight=RARE)
@recipe("ReduceLogSum", FLOATS, where=filled_axes, cancels=True, weight=RARE)
def reduce(g, op, x):
    takes_nothing = op in ("ReduceSum", "ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceProd")
    allowed = list(range(x.rank)) if takes_nothing else filled_axes(x)
    if op == "ReduceLogSum":
        x = positive(g, x)
    if op == "ReduceProd":
        x = g.node("Tanh", x)
    if len(allowed) == x.rank and g.chance(0.2):
        return g.node(op, x, keepdims=g.maybe(0, 1))
    # ONNX Runtime overlooks a negative axis of an empty tensor.
    signed = g.signed if len(filled_axes(x)) == x.rank else lambda axis, _: axis
    axes = [signed(axis, x.rank) for axis in g.sample(allowed, g.randint(1, len(allowed)))]
    return g.node(op, x, axes=axes, keepdims=g.maybe(0, 1))


@recipe("ArgMax ArgMin", (*NARROW_FLOATS, I32), where=can_be_ranked)
def arg_extreme(g, op, x):
    axis = g.choice(filled_axes(x))
    axis = g.signed(axis, x.rank) if len(filled_axes(x)) == x.rank else axis
    return g.node(op, x, axis=axis, keepdims=g.maybe(0), select_last_index=g.maybe(1))


@recipe("TopK", [F32], where=lambda x: x.is_exact and 0 < len(filled_axes(x)) == x.rank, rounds=())
def top_k(g, op, x):
    axis = g.randrange(x.rank)
    k = g.randint(1, min(x.shape[axis]))
    if not g.has_attribute(op, "k"):
        k = [g.choice([Extent.of(k), x.shape[axis].map(lambda length: g.randint(1, length))])]
    return g.node(op, x, k=k, axis=g.signed(axis, x.rank), largest=g.maybe(0), outputs=2)


@recipe("CumSum", NUMBERS, where=lambda x: x.rank > 0, rounds=[F16])
@recipe("CumProd", FLOATS, where=lambda x: x.rank > 0, weight=RARE)
def cumulative(g, op, x):
    x = g.node("Tanh", x) if op == "CumProd" else x
    axis = integer(g, g.signed(g.randrange(x.rank), x.rank))
    return g.node(op, x, axis, exclusive=g.maybe(1), reverse=g.maybe(1))


@recipe(
    "Hardmax", NARROW_FLOATS, where=lambda x: x.is_exact and 0 < len(filled_axes(x)) == x.rank, rounds=(), weight=RARE
)
@recipe("Softmax", FLOATS, where=lambda x: x.rank > 0, weight=2)
@recipe("LogSoftmax", NARROW_FLOATS, where=lambda x: x.rank > 0, cancels=True)
def softmax(g, op, x):
    return g.node(op, x, axis=None if x.rank > 1 and g.chance(0.3) else g.signed(g.randrange(x.rank), x.rank))
