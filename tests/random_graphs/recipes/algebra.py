"""Einsum and Det."""

from string import ascii_letters

import numpy as np

from ..operands import drawn, tensor, varying
from ..table import RARE, recipe
from ..values import FLOATS, NARROW_FLOATS, NUMBERS, ONE, Extent, is_filled


def _labelled(g, shape, letters):
    """A label for each axis. Two axes of one extent sometimes share theirs, which takes a diagonal."""
    labels, extents = [], {}
    for extent in shape:
        alike = [label for label in labels if extents[label] == extent]
        labels.append(alike[0] if alike and g.chance(0.3) else letters.pop())
        extents[labels[-1]] = extent
    return labels, extents


@recipe("Einsum", NUMBERS, where=lambda x: is_filled(x.shape) and max(Extent.product(x.shape)) <= 600, weight=1.5)
def einsum(g, op, x):
    letters = g.sample(ascii_letters if g.chance(0.3) else ascii_letters[:26], 12)
    batch = x.shape[: g.randint(0, x.rank)] if g.chance(0.4) else ()
    dots = ["..."] if batch else []
    labels, extents = _labelled(g, x.shape[len(batch) :], letters)
    operands, terms = [x], [dots + labels]
    for _ in range(g.choice([0, 1, 1, 1, 2])):
        labels = g.sample(list(extents), g.randint(0, min(3, len(extents))))
        if g.chance(0.7):
            labels.append(letters.pop())
            extents[labels[-1]] = varying(g, 1, 4)
        g.shuffle(labels)
        shape, at = [extents[label] for label in labels], g.choice([0, 0, len(labels)])
        if batch and g.chance(0.7):
            shape[at:at], labels[at:at] = [g.choice([extent, extent, ONE]) for extent in batch], dots
        operands.append(g.weights(x.dtype, shape) if x.dtype in FLOATS and g.chance() else tensor(g, x.dtype, shape))
        terms.append(labels)
    equation = g.choice([",", ", "]).join(map("".join, terms))
    # An implicit result has its labels in alphabetical order, which for mixed cases the peers read differently.
    if equation.islower() and g.chance(0.25):
        kept = dots + sorted(label for label in extents if equation.count(label) == 1)
    else:
        kept = g.sample(list(extents), g.randint(0, len(extents)))
        kept = dots + kept if g.chance(0.7) else kept + dots
        equation += g.choice(["->", " -> "]) + "".join(kept)
    shape = [extent for label in kept for extent in (batch if label == "..." else [extents[label]])]
    return g.node(op, *operands, equation=equation, like=[(x.dtype, shape, x.dtype not in FLOATS)])


@recipe("Det", NARROW_FLOATS, weight=RARE)
def determinant(g, op, x):
    """The matrices are far from singular, and their rows are shuffled so that elimination needs its pivots."""

    def matrices(random, shape):
        n = shape[-1]
        dominant = random.uniform(-0.5, 0.5, shape) / n * random.integers(0, 2, shape) + np.eye(n)
        return dominant[..., random.permutation(n), :]

    size, batch = varying(g, 1, 6), [varying(g, 1, 3) for _ in range(g.randint(0, 2))]
    return g.node(op, drawn(g, x.dtype, (*batch, size, size), matrices, is_exact=False))
