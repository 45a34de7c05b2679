"""Decoders that append to their caches in place, beside ONNX Runtime."""

import functools
import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import tenon
from accuracy import require_close
from conftest import succeed
from onnx_decoders import HEAD_SIZE, KEY_HEADS, LAYERS, PASTS, PRESENTS, WORDS, Decoder
from onnx_graphs import mixed_model
from onnx_support import expect, load, to_numpy

SPELT_OUT = ["torchscript", "dynamo", "sliced_mask", "chosen_scores", "unmasked"]
PADDED = [*SPELT_OUT, "opset23", "attention_with_past", "multi_head", "group_query"]
UNPADDED = ["mean_of_cache", "softmax_over_queries", "floor_under_mask", "negated_mask", "folded_length", "last_keys"]


@functools.cache
def decoder_and_peer(spelling):
    decoder, options = Decoder(spelling), onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return decoder, onnxruntime.InferenceSession(decoder.model.SerializeToString(), options)


class Text:
    """The pasts of one sequence, in Tenon and in ONNX Runtime."""

    def __init__(self, spelling, device, batch=1, hidden=(), tolerance=1e-4, **options):
        """The mask hides those places of the last item."""
        decoder, self.peer = decoder_and_peer(spelling)
        self.model = load(decoder.model, device, **{"append_in_place": True} | options)
        self.pasts = self.expected = decoder.empty_pasts(batch)
        self.hidden, self.tolerance = hidden, tolerance

    def with_pasts(self, pasts, expected):
        other = object.__new__(Text)
        other.__dict__ = self.__dict__ | {"pasts": pasts, "expected": expected}
        return other

    def inputs(self, count=1, seed=0):
        batch, _, length, _ = self.expected[PASTS[0]].shape
        mask = np.ones((batch, length + count), "i8")
        mask[-1, [place for place in self.hidden if place < length + count]] = 0
        return {"ids": np.random.default_rng([seed, length]).integers(WORDS, size=(batch, count)), "mask": mask}

    def then(self, count=1, seed=0, **options):
        """The text with more tokens, whose logits and presents have been checked."""
        inputs = self.inputs(count, seed)
        logits, *presents = self.peer.run(None, inputs | self.expected)
        outputs = self.model.run(inputs | self.pasts, **options)
        require_close(to_numpy(outputs["logits"]), logits, self.tolerance)
        pasts = {past: outputs[present] for past, present in zip(PASTS, PRESENTS, strict=True)}
        longer = self.with_pasts(pasts, dict(zip(PASTS, presents, strict=True)))
        longer.require_values()
        return longer

    def after(self, *counts):
        return functools.reduce(Text.then, counts, self)

    def require_values(self):
        for name, expected in self.expected.items():
            assert self.pasts[name].shape == expected.shape
            require_close(to_numpy(self.pasts[name]), expected, self.tolerance)

    def shares_memory_with(self, other):
        return all(self.pasts[name].shares_storage(other.pasts[name]) for name in PASTS)


def print_warm_tokens():
    """For a process that is being traced: the events of one token in each spelling, at a length not seen before."""
    trace, events = Path(os.environ["TENON_TRACE"]), {}
    for spelling in PADDED:
        text = Text(spelling, "cpu").after(9, 1)
        before = len(json.loads(trace.read_text()))
        text.model.run(text.inputs() | text.pasts)
        events[spelling] = json.loads(trace.read_text())[before:]
    print(json.dumps(events))


@pytest.fixture(scope="module")
def warm_tokens(tmp_path_factory):
    environment = {
        "TENON_TRACE": tmp_path_factory.mktemp("cache") / "trace.json",
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    return json.loads(succeed(sys.executable, "-c", f"import {__name__} as m; m.print_warm_tokens()", **environment))


@pytest.mark.parametrize("spelling", PADDED)
def test_a_prompt_then_tokens_across_buckets(device, spelling):
    text = Text(spelling, device).after(122, 1)
    last_in_bucket = text.after(1, 1, 1, 1, 1)
    assert last_in_bucket.shares_memory_with(text)
    first_in_next = last_in_bucket.then()
    assert not first_in_next.shares_memory_with(text)
    assert first_in_next.after(1, 1, 1, 3, 3, 1).shares_memory_with(first_in_next)
    text.require_values()


@pytest.mark.parametrize("spelling", [name for name in PADDED if name != "group_query"])
def test_a_batch_with_padding(device, spelling):
    """On the left, it leaves queries that see no key."""
    hidden = [0, 1, 2, 7] if spelling in SPELT_OUT else [1, 2, 7]
    text = Text(spelling, device, 2, hidden).after(1, 1)
    assert text.after(3, 1, 1, 1, 1, 1).shares_memory_with(text)


def test_group_query_attention_with_items_of_different_lengths(device):
    text = Text("group_query", device, 2).after(5, 1, 1)
    inputs = text.inputs()
    inputs["mask"][1, -2:] = 0
    [logits] = text.peer.run(["logits"], inputs | text.expected)
    expect(text.model, inputs | text.pasts, {"logits": logits}, 1e-4)
    text.require_values()


@pytest.mark.parametrize("spelling", UNPADDED)
def test_a_model_that_padding_would_change_still_appends_in_place(device, spelling):
    text = Text(spelling, device, 2).after(4)
    assert text.after(1, 1, 2, 1).shares_memory_with(text)


@pytest.mark.parametrize("spelling", PADDED)
def test_a_warm_token_neither_plans_nor_copies(spelling, warm_tokens):
    """Planning would work out the layers' shapes, with Equal. The past has 10 places, in a bucket of 128."""
    events = warm_tokens[spelling]
    operators = [event["args"].get("operator") for event in events]
    assert "MatMul" in operators
    assert "Equal" not in operators
    assert len({event["args"]["node"] for event in events if event["args"].get("operator") == "Slice"}) <= 1
    written = " ".join(shape for event in events for shape in event["args"]["outputs"])
    assert f", 128, {HEAD_SIZE}]" in written
    assert f", 10, {HEAD_SIZE}]" not in written
    assert f", 11, {HEAD_SIZE}]" not in written


@pytest.mark.parametrize("spelling", ["dynamo", "group_query", "mean_of_cache"])
def test_one_past_run_twice(device, spelling):
    text = Text(spelling, device).after(5, 1)
    beams = [text.then(seed=seed) for seed in range(3)]
    assert [beam.shares_memory_with(text) for beam in beams] == [True, False, False]
    for _ in range(4):
        beams = [beam.then(seed=seed) for seed, beam in enumerate(beams)]
    text.require_values()


def test_threads_that_start_from_one_past(device):
    text, barrier = Text("dynamo", device).after(5, 1), threading.Barrier(4)

    def go_on(seed):
        barrier.wait()
        return text.then(seed=seed).after(1, 1, 1, 1)

    with ThreadPoolExecutor(4) as pool:
        ends = list(pool.map(go_on, range(4)))
    assert sum(end.shares_memory_with(text) for end in ends) == 1
    for each in [text, *ends]:
        each.require_values()


def test_many_texts_in_turn(device):
    start = Text("dynamo", device).after(3)
    texts = [start.then(seed=seed) for seed in range(20)]
    for _ in range(2):
        texts = [text.after(1, 1) for text in texts]
    assert texts[0].shares_memory_with(start)


CHANGES = {
    "shortened": lambda pasts: {name: x[:, :, :4] for name, x in pasts.items()},
    "without its start": lambda pasts: {name: x[:, :, 2:] for name, x in pasts.items()},
    "one item": lambda pasts: {name: x[:1] for name, x in pasts.items()},
    "items reversed": lambda pasts: {name: x[::-1] for name, x in pasts.items()},
    "caches swapped": lambda pasts: dict(zip(PASTS, reversed(pasts.values()), strict=True)),
    "one replaced": lambda pasts: pasts | {PASTS[-1]: pasts[PASTS[-1]] * 2},
    "arrays": lambda pasts: {name: np.asarray(x).copy() for name, x in pasts.items()},
}


@pytest.mark.parametrize("change", CHANGES)
def test_another_past_is_copied(device, change):
    text = Text("torchscript", device, 2).after(5, 1)
    other = text.with_pasts(CHANGES[change](text.pasts), CHANGES[change](text.expected))
    assert not other.after(1, 1).shares_memory_with(text)
    assert text.then().shares_memory_with(text)


def test_a_run_that_fails_or_is_cancelled_loses_nothing(device):
    text = Text("dynamo", device).after(5, 1)
    stop = threading.Event()
    stop.set()
    with pytest.raises(InterruptedError):
        text.model.run(text.inputs() | text.pasts, cancel=stop)
    text = text.then()
    with pytest.raises(ValueError, match="And"):
        text.model.run(text.inputs() | text.pasts | {"mask": np.ones((1, 3), "i8")})
    text = text.then()
    with pytest.raises(IndexError):
        to_numpy(text.model.run(text.inputs() | text.pasts | {"ids": np.array([[WORDS]])})["logits"])
    text.require_values()
    text.after(1, 1)


def test_chosen_outputs_and_given_places(device):
    text = Text("dynamo", device).after(5, 1)
    [logits] = text.peer.run(["logits"], text.inputs() | text.expected)
    require_close(to_numpy(text.model.run(text.inputs() | text.pasts, outputs=["logits"])["logits"]), logits, 1e-4)
    present, place = np.empty((1, KEY_HEADS, 7, HEAD_SIZE), "f4"), tenon.zeros(logits.shape, device=device)
    require_close(present, text.then(out={PRESENTS[0]: present}).expected[PASTS[0]], 1e-4)
    assert text.then(out={"logits": place}).shares_memory_with(text)
    require_close(to_numpy(place), logits, 1e-4)


@pytest.mark.parametrize("spelling", ["torchscript", "dynamo", "opset23", "multi_head", "group_query", "mean_of_cache"])
def test_float16_keeps_the_cache_narrow(device, spelling):
    text = Text(spelling, device, tolerance=3e-2, precision="float16").after(5, 1)
    assert text.model.inputs[PASTS[0]].dtype == text.model.outputs[PRESENTS[0]].dtype == "float16"
    assert {x.dtype for x in text.pasts.values()} == {"float16"}
    assert text.after(1, 1, 1).shares_memory_with(text)
    text.with_pasts(text.expected, text.expected).then()


def test_without_optimisation(device):
    text = Text("torchscript", device, optimization="none").after(5)
    assert text.after(1, 1).shares_memory_with(text)


def limited_text(device, caches):
    """With memory for that many sets of caches. The limit leaves none for a vendor's workspace."""
    batch = 16
    return Text(
        "opset23", device, batch, memory_limit=int(caches * 2 * LAYERS * batch * KEY_HEADS * 128 * HEAD_SIZE * 4)
    )


@pytest.mark.parametrize("device", ["mock"], indirect=True)
def test_a_captured_graph_works_on_no_copy_of_the_caches(device):
    """The temporaries of its composed attention take 1.2 times as much as the caches."""
    text = limited_text(device, 2.7).after(2)
    assert text.after(*[1] * 6).shares_memory_with(text)


@pytest.mark.parametrize("device", ["cpu", "mock"], indirect=True)
def test_the_memory_limit_covers_the_caches(device):
    text, held = limited_text(device, 4.9).after(2), []
    with pytest.raises(MemoryError, match="memory limit"):
        held.extend(text.then(seed=seed) for seed in range(5))
    assert len(held) >= 3
    held.clear()
    text.then()


def test_a_model_with_no_cache_runs_as_usual(device):
    model, inputs = mixed_model()
    model.graph.output[0].type.tensor_type.elem_type = 1
    [expected] = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
    expect(load(model, device, append_in_place=True), inputs, {"y": expected})
