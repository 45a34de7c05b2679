"""ONNX models beside PyTorch and ONNX Runtime. `./dev release-check` and the bundle run it, since it needs those."""

import functools
import random
import re

import numpy as np
import onnx_models
import onnxruntime
import pytest
import tenon
import torch
from conftest import online
from onnx.helper import make_node as node
from onnx_graphs import make_model
from onnx_support import expect, load
from torch.nn import functional

torch.set_grad_enabled(False)
pytestmark = pytest.mark.parametrize("device", ["cpu", "cuda", "vulkan"], indirect=True)


def expect_as_onnx_runtime(path, draw, device, first_size=96):
    model = tenon.onnx.Model(path, device)
    session = onnxruntime.InferenceSession(path)
    for batch, size in [(1, first_size), (3, 64)]:
        inputs = {name: x.numpy() for name, x in draw(batch, size).items()}
        expect(model, inputs, dict(zip(model.outputs, session.run(None, inputs), strict=True)), 1e-4)


NETWORKS = {
    "resnet18": lambda: onnx_models.seeded_classifier("resnet18"),
    "mobilenet_v2": lambda: onnx_models.seeded_classifier("mobilenet_v2"),
    "minilm": onnx_models.minilm,
    "tagger": onnx_models.tagger,
}


@pytest.mark.parametrize("dynamo", [False, True])
@pytest.mark.parametrize("name", NETWORKS)
def test_a_seeded_network(device, name, dynamo, tmp_path):
    network = NETWORKS[name]()
    first_size = 64 if name == "tagger" and dynamo else 96  # That exporter fixes an LSTM's length.
    expect_as_onnx_runtime(network.export(tmp_path / "m.onnx", dynamo), network.draw, device, first_size)


@online
@pytest.mark.parametrize("dynamo", [False, True])
def test_trained_resnet18(device, dynamo, tmp_path):
    import timm

    network = onnx_models.classifier(timm.create_model("resnet18.a1_in1k", pretrained=True))
    expect_as_onnx_runtime(network.export(tmp_path / "m.onnx", dynamo), network.draw, device)


@online
def test_trained_minilm(device):
    from huggingface_hub import hf_hub_download

    expect_as_onnx_runtime(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), onnx_models.tokens, device)


@online
@pytest.mark.parametrize("exporter", ["torchscript", "dynamo", "genai"])
def test_smollm2_gives_the_greedy_tokens_of_transformers(device, exporter):
    from cpu_models import fetch
    from zoo.catalog import MODELS

    prompt, expected = smollm2_story()
    [folder] = fetch([f"smollm2-{exporter}"], MODELS).values()
    for appends in (False, True):
        model = tenon.onnx.Model(folder.model, device, append_in_place=appends)
        pasts = {name: np.zeros((1, 3, 0, 64), "f4") for name in model.inputs if name.startswith("past")}
        tokens, start = list(prompt), 0
        while len(tokens) < len(expected):
            given = {"input_ids": [tokens[start:]], "attention_mask": [[1] * len(tokens)]}
            given["position_ids"] = [range(start, len(tokens))]
            outputs = model.run({name: np.array(x) for name, x in given.items() if name in model.inputs} | pasts)
            pasts = {name: outputs[re.sub("past(_key_values)?", "present", name)] for name in pasts}
            start = len(tokens)
            tokens.append(int(np.asarray(outputs["logits"])[0, -1].argmax()))
        assert tokens == expected


@functools.cache
def smollm2_story():
    """A prompt, and that with 64 more tokens, which reach into a second bucket of lengths."""
    from transformers import AutoModelForCausalLM, AutoTokenizer
    from zoo.decoders import SMOLLM2

    text = "Once upon a time, a carpenter who lived by the sea set out to build a boat. " * 4 + "On the first day"
    prompt = AutoTokenizer.from_pretrained(SMOLLM2)(text, return_tensors="pt")
    network = AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=torch.float32)
    [tokens] = network.generate(**prompt, max_new_tokens=64, do_sample=False, eos_token_id=None).tolist()
    assert len(tokens) - 64 == prompt["input_ids"].shape[1] < 128 < len(tokens)
    return tokens[:-64], tokens


def expect_node(device, operator, inputs, constants, expected):
    inputs, constants, expected = ({k: x.numpy() for k, x in side.items()} for side in (inputs, constants, expected))
    expect(load(make_model([operator], inputs, list(expected), constants), device), inputs, expected, 1e-4)


@pytest.mark.parametrize("seed", range(40))
def test_convolutions(device, seed):
    torch.manual_seed(seed)
    pick = random.Random(seed).randint
    rank, groups, transposed = pick(1, 3), pick(1, 3), seed % 2 == 1
    kernel, strides, dilations = ([pick(1, most) for _ in range(rank)] for most in (3, 3, 2))
    pads = [pick(0, 2) for _ in range(2 * rank)]
    inputs, outputs = pick(1, 4), pick(1, 4)
    x = torch.randn(pick(1, 2), groups * inputs, *(pick(6, 8) for _ in range(rank)))
    w = torch.randn(*((groups * inputs, outputs) if transposed else (groups * outputs, inputs)), *kernel)
    b = torch.randn(groups * outputs)
    ends = [pads[axis + side * rank] for axis in reversed(range(rank)) for side in (0, 1)]
    options = {"strides": strides, "dilations": dilations, "pads": pads, "group": groups}
    if transposed:
        options["output_padding"] = extra = [pick(0, stride - 1) for stride in strides]
        whole = getattr(functional, f"conv_transpose{rank}d")(x, w, b, strides, 0, extra, groups, dilations)
        y = functional.pad(whole, [-end for end in ends])
    else:
        y = getattr(functional, f"conv{rank}d")(functional.pad(x, ends), w, b, strides, 0, dilations, groups)
    operator = node("ConvTranspose" if transposed else "Conv", ["x", "w", "b"], ["y"], **options)
    expect_node(device, operator, {"x": x}, {"w": w, "b": b}, {"y": y})


@pytest.mark.parametrize("seed", range(36))
def test_recurrent_operators(device, seed):
    torch.manual_seed(seed)
    pick = random.Random(seed).randint
    op, gates = [("LSTM", [0, 3, 1, 2]), ("GRU", [1, 0, 2]), ("RNN", [0])][seed % 3]
    time, batch, features, units, directions = pick(1, 6), pick(1, 4), pick(1, 5), pick(1, 20), pick(1, 2)
    options = {"direction": ["forward", "bidirectional"][directions - 1], "layout": pick(0, 1), "hidden_size": units}
    options |= {"linear_before_reset": 1} if op == "GRU" else {}
    extra = {"nonlinearity": "relu"} if op == "RNN" and pick(0, 1) else {}
    options |= {"activations": ["Relu"] * directions} if extra else {}
    layer = getattr(torch.nn, op)(features, units, bidirectional=directions == 2, **extra)

    def weights(role):
        each = [getattr(layer, f"{role}_l0{suffix}") for suffix in ("", "_reverse")[:directions]]
        return torch.stack([torch.cat([w.chunk(len(gates))[gate] for gate in gates]) for w in each]).detach()

    x, lengths = torch.randn(time, batch, features), torch.randint(1, time + 1, (batch,), dtype=torch.int32)
    state = {name: torch.randn(directions, batch, units) for name in ("h", "c")[: 2 if op == "LSTM" else 1]}
    packed = torch.nn.utils.rnn.pack_padded_sequence(x, lengths, enforce_sorted=False)
    y, last = layer(packed, tuple(state.values()) if op == "LSTM" else state["h"])
    y = torch.nn.utils.rnn.pad_packed_sequence(y, total_length=time)[0].view(time, batch, directions, units)

    def turned(tensor):
        return tensor.transpose(0, 1) if options["layout"] else tensor

    expected = {"y": turned(y) if options["layout"] else y.transpose(1, 2)}
    expected |= {f"last_{name}": turned(v) for name, v in zip(state, last if op == "LSTM" else [last], strict=True)}
    inputs = {"x": turned(x), "lengths": lengths} | {name: turned(v) for name, v in state.items()}
    given = {"w": weights("weight_ih"), "r": weights("weight_hh")}
    given["b"] = torch.cat([weights("bias_ih"), weights("bias_hh")], 1)
    operator = node(op, ["x", "w", "r", "b", "lengths", *state], list(expected), **options)
    expect_node(device, operator, inputs, given, expected)
    expect_node(device, operator, inputs | given, {}, expected)


@pytest.mark.parametrize(
    ("op", "options"),
    [
        ("LSTM", {"clip": 0.5, "input_forget": 1, "direction": "reverse"}),
        (
            "LSTM",
            {
                "activations": ["HardSigmoid", "Softsign", "Elu"],
                "activation_alpha": [0.3, 2.0],
                "activation_beta": [0.4],
            },
        ),
        ("GRU", {"direction": "reverse"}),
        ("GRU", {"activations": ["Sigmoid", "ScaledTanh"], "activation_alpha": [0.5], "activation_beta": [2.0]}),
        ("RNN", {"activations": ["Softplus"], "clip": 1.0}),
    ],
)
def test_recurrent_options_that_pytorch_lacks(device, op, options):
    rows = {"LSTM": 4, "GRU": 3, "RNN": 1}[op] * 5
    shapes = {"x": (4, 2, 3), "w": (1, rows, 3), "r": (1, rows, 5), "b": (1, 2 * rows)}
    constants = {name: np.random.default_rng(1).normal(size=shape).astype("f4") for name, shape in shapes.items()}
    inputs = {"x": constants.pop("x")}
    model = make_model([node(op, list(shapes), ["y"], hidden_size=5, **options)], inputs, ["y"], constants)
    model.graph.output[0].type.tensor_type.elem_type = 1
    [expected] = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
    expect(load(model, device), inputs, {"y": expected}, 1e-4)
