"""The losses."""

from ..operands import drawn, uniform
from ..table import RARE, recipe
from ..values import INTEGERS, NARROW_FLOATS, is_filled


def _is_scores(x):
    return x.rank > 1 and is_filled(x.shape)


@recipe("NegativeLogLikelihoodLoss", NARROW_FLOATS, where=_is_scores, weight=RARE)
@recipe("SoftmaxCrossEntropyLoss", NARROW_FLOATS, where=_is_scores, cancels=True, weight=RARE)
def loss(g, op, x):
    classes, shape = min(x.shape[1]), (x.shape[0], *x.shape[2:])
    ignored, reduction = g.maybe(-100, classes + 40, *[1] * (classes > 1)), g.maybe("none", "sum", "mean")

    def labels(random, shape):
        """The first is never ignored, so that a mean has something to divide by."""
        chosen = random.integers(0, classes, shape)
        if ignored is not None:
            chosen[random.random(shape) < 0.3] = ignored
            chosen.flat[0] = 0
        return chosen

    inputs = [x, drawn(g, g.choice(INTEGERS), shape, labels), g.maybe(uniform(g, x.dtype, x.shape[1:2], 0.2, 2))]
    like = [(x.dtype, shape if reduction == "none" else (), False)]
    like += [(x.dtype, x.shape, False)] * (op == "SoftmaxCrossEntropyLoss" and g.chance())
    return g.node(op, *inputs, ignore_index=ignored, reduction=reduction, like=like)
