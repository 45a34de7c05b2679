"""Fourier transforms, their windows, and mel filters."""

import numpy as np
from onnx import TensorProto

from ..integers import integer
from ..operands import combined, tensor, varying, with_extent
from ..table import RARE, recipe
from ..values import F32, F64, Extent, is_filled

SHORT = [1, 2, 3, 4, 5, 7, 8, 12, 15, 16, 17]
LONG = [64, 97, 128, 255, 400, 509, 512, 1000, 1024, 1031, 2048, 4099]


def _length(g, lengths):
    return Extent.of(g.choice(lengths)) if g.chance(0.7) else Extent(g.choices(lengths, k=len(g.symbols[0])))


def _bins(length, is_onesided):
    return length.map(lambda n: n // 2 + 1) if is_onesided else length


def _signal(g, x, parts):
    """Real or complex. It is `x`, if that has a batch axis and another, and otherwise a new one."""
    if 2 <= x.rank <= 4 and is_filled(x.shape) and g.chance():
        real = g.node("Unsqueeze", x, axes=[-1])
        return real if parts == 1 else g.node("Concat", real, tensor(g, x.dtype, real.shape), axis=-1)
    return tensor(g, x.dtype, (varying(g, 1, 2), _length(g, g.choice([SHORT, LONG])), parts))


@recipe("DFT", (F32, F64), weight=2 * RARE)
def dft(g, op, x):
    parts, inverse = g.randint(1, 2), g.maybe(0, 1)
    signal = _signal(g, x, parts)
    axis = g.randint(1, signal.rank - 2)
    given = signal.shape[axis]
    length = varying(g, given.map(lambda n: max(1, n - 3)), given.map(lambda n: n + 3)) if g.chance(0.3) else None
    onesided = g.maybe(1) if parts == 1 and not inverse else None
    shape = with_extent((*signal.shape[:-1], 2), axis, _bins(length or given, onesided))
    is_default = axis == (1 if g.opset < 20 else signal.rank - 2) and g.chance()
    axis = None if is_default else g.signed(axis, signal.rank)
    axis = integer(g, axis) if g.opset >= 20 and not is_default else axis
    options = {"dft_length": length and integer(g, length), "axis": axis, "inverse": inverse, "onesided": onesided}
    return g.node(op, signal, like=[(x.dtype, shape, False)], **options)


@recipe("STFT", [F32], weight=2 * RARE)
def stft(g, op, x):
    length, frames, batch = _length(g, g.choice([SHORT, LONG[:9]])), varying(g, 1, 4), varying(g, 1, 2)
    step, parts = g.randint(1, min(length) + 1), g.choice([1, 1, 1, 2])
    samples = combined(lambda n, count: n + (count - 1) * step + g.randrange(step), length, frames)
    window = g.maybe(g.weights(F32, [length]), _window(g, "HannWindow", length) if min(length) > 2 else None)
    onesided = g.maybe(0, 1) if parts == 1 else 0
    inputs = [tensor(g, F32, (batch, samples, parts)), integer(g, step), window]
    inputs.append(integer(g, length) if not window or g.chance() else None)
    like = [(F32, (batch, frames, _bins(length, onesided != 0), 2), False)]
    return g.node(op, *inputs, onesided=onesided, like=like)


def _window(g, op, length):
    size = integer(g, length)
    size = g.node("Cast", size, to=TensorProto.INT32) if g.chance(0.2) else size
    options = {"periodic": g.maybe(0, 1), "output_datatype": g.maybe(TensorProto.FLOAT)}
    return g.node(op, size, like=[(F32, [length], False)], **options)


@recipe("BlackmanWindow HammingWindow HannWindow", [F32], cancels=True, indirect=True, weight=RARE / 3)
def window(g, op, x):
    return _window(g, op, _length(g, [*SHORT[2:], 400]))


def _is_clear_of_edges(bands, length, rate, low, high):
    """Each band's edges are rounded down to a bin."""
    mels = np.linspace(*(2595 * np.log10(1 + hertz / 700) for hertz in (low, high)), bands + 2, endpoint=False)
    bins = (length + 1) * 700 * (10 ** (mels / 2595) - 1) / rate
    return all((np.abs(bins - bins.round()) > 0.01) | (mels == 0))


@recipe("MelWeightMatrix", [F32], indirect=True, weight=RARE / 3)
def mel_weight_matrix(g, op, x):
    while True:
        bands, length, rate = varying(g, 1, 10), g.choice([8, 16, 33, 64, 400]), g.choice([8000, 16000, 22050])
        low, high = g.choice([0, 20, 300]), 3000 if length % 2 else g.choice([rate / 2, 3000])
        if all(_is_clear_of_edges(n, length, rate, low, high) for n in bands):
            break
    edges = [g.fresh(F32, (), lambda random, shape, hertz=hertz: hertz) for hertz in (low, high)]
    like = [(F32, (length // 2 + 1, bands), False)]
    return g.node(op, *(integer(g, n) for n in (bands, length, rate)), *edges, like=like)
