"""The networks of rows C1 and C2, with seeded weights, at batch 1 and fixed shapes."""

from collections.abc import Callable
from typing import Any

import torch
import torchvision
import transformers
from onnx_models import Forward, tokens

from .export import Exportable, Tensors
from .folder import CASES, ModelFolder

BRANCH_SCALE = 0.2  # A trained network's residual branches are small. Larger ones would amplify rounding errors.


def vary_vectors(network: Any) -> None:
    """Biases and scales start as zeros and ones, which an exporter would merge and a runtime could skip."""
    for name, parameter in network.named_parameters():
        if name.endswith(("layer_scale", "bn3.weight")):
            parameter.fill_(BRANCH_SCALE)
        if parameter.squeeze().ndim == 1:
            parameter.add_(torch.randn_like(parameter), alpha=0.02)


def save(folder: ModelFolder, module: Forward, draw: Callable[[], Tensors]) -> None:
    cases = [draw() for _ in CASES]
    Exportable(module, cases[0], {}, ["y"], cases).save(folder, "torchscript")


@torch.no_grad()  # type: ignore[untyped-decorator]
def classifier(folder: ModelFolder, architecture: str) -> None:
    torch.manual_seed(0)
    network = torchvision.models.get_model(architecture)
    vary_vectors(network)
    network.eval()
    for norm in network.modules():  # Statistics of its own keep each layer's values near 1.
        if isinstance(norm, torch.nn.BatchNorm2d):
            norm.train().momentum = 1
    network(torch.randn(2, 3, 224, 224))
    save(folder, Forward(lambda net, x: net(x), network), lambda: {"x": torch.randn(1, 3, 224, 224)})


@torch.no_grad()  # type: ignore[untyped-decorator]
def bert_base(folder: ModelFolder) -> None:
    torch.manual_seed(0)
    network = transformers.BertModel(transformers.BertConfig(attn_implementation="eager"), False)
    vary_vectors(network)
    save(folder, Forward(lambda net, *inputs: net(*inputs)[0], network), lambda: tokens(1, 128))


@torch.no_grad()  # type: ignore[untyped-decorator]
def whisper_tiny_encoder(folder: ModelFolder) -> None:
    torch.manual_seed(0)
    sizes = {"d_model": 384, "encoder_layers": 4, "encoder_attention_heads": 6, "encoder_ffn_dim": 1536}
    network = transformers.WhisperModel(transformers.WhisperConfig(**sizes, attn_implementation="eager")).encoder
    vary_vectors(network)
    save(folder, Forward(lambda net, x: net(x)[0], network), lambda: {"x": torch.randn(1, 80, 3000)})
