"""Decides whether a runtime is right on a case.

An output passes if it agrees with ONNX Runtime or, failing that, with `onnx.reference`. An exact one must be equal, and
another within a share of its own largest magnitude. Discontinuities read only exact values, so the rest of a graph is
continuous: before an output fails, noise is put into every node to measure how far rounding alone could move it.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from .peers import PEERS
from .trace import TraceError, Tracer, scale
from .values import F16, F32, F64

TOLERANCE = {F16: 4e-3, F32: 1e-5, F64: 1e-12}
NOISY_TRACES = 12
NOISE_MARGIN = 4
ILL_CONDITIONED = 0.25  # An output that rounding could move by this share of its scale proves nothing.

# `onnx.reference` has faults of its own, so where ONNX Runtime refuses a graph it still gets to run the nodes it can.
NODE_BY_NODE = "a run node by node"


@dataclass(frozen=True)
class Failure:
    kind: str
    run: int
    detail: str

    def __str__(self):
        return f"{self.kind} in run {self.run}: {self.detail}"


@dataclass(frozen=True)
class Verdict:
    failure: Failure | None = None
    unjudged: int = 0  # The runs in which no peer could say whether some output is right.


def distance(actual, expected):
    """The largest difference; infinite for another dtype or shape, or where NaNs or infinities differ."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return np.inf
    differs = (actual != expected) & ~(np.isnan(actual) & np.isnan(expected))
    wide = F64 if actual.dtype.kind == "f" else object  # float64 would lose the low bits of an integer.
    differences = np.abs(actual[differs].astype(wide) - expected[differs].astype(wide)).astype(F64)
    return float(np.nan_to_num(differences, nan=np.inf, posinf=np.inf).max(initial=0))


def judge(case, runtime):
    """`runtime(model)` loads a model, and gives a function from inputs to outputs that `numpy.asarray` takes."""
    model = case.model()
    peers = {name: peer(model) for name, peer in PEERS.items()}
    tracer = Tracer(case)
    peers[NODE_BY_NODE] = lambda inputs: None if peers["ONNX Runtime"](inputs) else _outputs_of(tracer, inputs)
    peers["onnx.reference"] = peers.pop("onnx.reference")  # It is asked last, since it can take a minute over a Resize.
    results, failure = _run_all(case, runtime, model)
    unjudged = 0
    for index, outputs in enumerate(results):
        verdict = _judge_run(case, index, outputs, peers, tracer)
        if verdict.failure:
            return verdict
        unjudged += verdict.unjudged
    if failure and any(peer(case.runs[failure.run]) for peer in peers.values()):
        return Verdict(failure)
    return Verdict(unjudged=unjudged + len(case.runs) - len(results))


def _run_all(case, runtime, model):
    """The outputs are read only after the last run, so that one that a later run overwrites is caught."""
    results, failure = [], None
    try:
        run = runtime(model)
        for inputs in case.runs:
            given = {name: x.copy() for name, x in inputs.items()}
            outputs = run(given)
            if changed := [name for name, x in inputs.items() if x.tobytes() != given[name].tobytes()]:
                failure = Failure("a changed input", len(results), ", ".join(changed))
                break
            results.append(outputs)
    except Exception as error:
        failure = Failure("an exception", len(results), f"{type(error).__name__}: {error}")
    return [{name: np.asarray(x) for name, x in outputs.items()} for outputs in results], failure


def _judge_run(case, index, outputs, peers, tracer):
    inputs = case.runs[index]
    answer = cache(lambda peer: peers[peer](inputs))
    drift = cache(lambda: _drift(tracer, inputs))

    def agrees(name, slack=0.0):
        value = case.values[name]
        share = 0 if value.is_exact else TOLERANCE[value.dtype]
        expectations = (answer(peer)[name] for peer in peers if answer(peer))
        return any(distance(outputs[name], x) <= share * scale(x) + slack for x in expectations)

    unjudged = False
    for name in case.outputs:
        if agrees(name):
            continue
        expected = {peer: answer(peer)[name] for peer in peers if answer(peer)}
        if not expected:
            return Verdict(unjudged=1)
        if not case.values[name].is_exact and any(x.shape == outputs[name].shape for x in expected.values()):
            if drift() is None:
                unjudged = True
                continue
            if agrees(name, slack := NOISE_MARGIN * drift()[name]):
                unjudged |= slack > ILL_CONDITIONED * max(map(scale, expected.values()))
                continue
        return Verdict(Failure("a wrong output", index, _describe(name, outputs[name], expected)))
    return Verdict(unjudged=int(unjudged))


def _outputs_of(tracer, inputs):
    try:
        values = tracer.trace(inputs)
    except TraceError:
        return None
    return {name: values[name] for name in tracer.case.outputs}


def _drift(tracer, inputs):
    """How far the noise of correct kernels moves each output, or None if that cannot be measured."""
    random = np.random.default_rng(0)
    try:
        plain = tracer.trace(inputs)
        noisy = [tracer.trace(inputs, random) for _ in range(NOISY_TRACES)]
    except TraceError:
        return None
    return {name: max(distance(each[name], plain[name]) for each in noisy) for name in tracer.case.outputs}


def _describe(name, actual, expected):
    def brief(x):
        return f"{x.dtype}{list(x.shape)} {np.array2string(x.ravel(), threshold=12, max_line_width=200)}"

    others = [f"  {peer} gives {brief(x)}, {distance(actual, x):.3g} away" for peer, x in expected.items()]
    return "\n".join([f"{name} is {brief(actual)}", *others])
