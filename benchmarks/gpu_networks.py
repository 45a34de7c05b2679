"""The float16 networks of rows E1 and E2. As a script, it exports one, and saves its cases' inputs and results."""

import dataclasses
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
import transformers
from gpu_cases import Case
from onnx_models import Forward, tokens
from torch.utils.flop_counter import FlopCounterMode
from workers import answer, claim_output
from zoo.agreement import largest_error
from zoo.catalog import CLASSIFIERS
from zoo.export import EXPORTERS, Tensors
from zoo.timed import vary_vectors

WHISPER_TINY = {"d_model": 384, "encoder_layers": 4, "encoder_attention_heads": 6, "encoder_ffn_dim": 1536}


def classifier(name: str) -> Forward:
    network = torchvision.models.get_model(CLASSIFIERS[name]).eval()
    vary_vectors(network)
    for norm in network.modules():  # Statistics of its own keep each layer's values near 1.
        if isinstance(norm, torch.nn.BatchNorm2d):
            norm.train().momentum = 1
    network(torch.randn(2, 3, 224, 224))
    return Forward(lambda net, x: net(x), network)


def transformer(name: str, attention: str) -> Forward:
    if name == "bert-base":
        network = transformers.BertModel(transformers.BertConfig(attn_implementation=attention), False)
    elif name == "vit-b16":
        network = transformers.ViTModel(transformers.ViTConfig(attn_implementation=attention), False)
    else:
        config = transformers.WhisperConfig(**WHISPER_TINY, attn_implementation=attention)
        network = transformers.WhisperModel(config).encoder
    vary_vectors(network)
    return Forward(lambda net, *inputs: net(*inputs)[0], network)


def build(name: str, attention: str) -> Any:
    """Every process gets the same weights, on the CPU, whichever way it spells attention."""
    torch.manual_seed(0)
    with torch.no_grad():
        return (classifier(name) if name in CLASSIFIERS else transformer(name, attention)).half()


def draw(case: Case) -> Tensors:
    torch.manual_seed(1)
    if case.network == "bert-base":
        return tokens(case.batch, case.length)
    shape = (80, 3000) if case.network == "whisper-tiny-encoder" else (3, 224, 224)
    return {"x": torch.randn(case.batch, *shape).half()}


def export(module: Any, case: Case, path: Path) -> None:
    """The batch and the length stay dynamic, so one small trace serves all the network's cases."""
    example = draw(dataclasses.replace(case, batch=2, length=16) if case.length else Case(case.network, 1))
    axes = {0: "batch", 1: "length"} if case.length else {0: "batch"}
    names = {"input_names": list(example), "output_names": ["y"], "dynamic_axes": dict.fromkeys(example, axes)}
    partial = path.with_suffix(".partial")
    with warnings.catch_warnings(action="ignore"):  # The tracer warns of each shape that Python reads.
        torch.onnx.export(module, tuple(example.values()), partial, **names, **EXPORTERS["torchscript"])
    partial.rename(path)


def save_reference(module: Any, case: Case, device: str, cache: Path) -> None:
    """The expected result is eager PyTorch's in float32, from the same rounded weights and inputs."""
    inputs = draw(case)
    np.savez(case.inputs(cache), **{name: x.numpy() for name, x in inputs.items()})
    given = [x.to(device) for x in inputs.values()]
    rounded = module.to(device, torch.float16)(*given).float().cpu().numpy()
    with FlopCounterMode(display=False) as counter:
        expected = module.float()(*(x.float() if x.is_floating_point() else x for x in given)).cpu().numpy()
    partial = case.reference(cache).with_suffix(".partial.npz")
    np.savez(partial, expected=expected, error=largest_error(rounded, expected), operations=counter.get_total_flops())
    partial.rename(case.reference(cache))


def main(folder: str, device: str, *names: str) -> None:
    claim_output()
    torch.set_grad_enabled(False)
    torch.backends.cudnn.allow_tf32 = False
    cache, cases = Path(folder), [*map(Case.parse, names)]
    module = build(cases[0].network, "eager").requires_grad_(False)
    if not cases[0].model(cache).exists():
        export(module, cases[0], cases[0].model(cache))
    for case in cases:
        save_reference(module, case, device, cache)
    answer()


if __name__ == "__main__":
    main(*sys.argv[1:])
