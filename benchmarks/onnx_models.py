"""Well-known networks in PyTorch, with seeded weights, and their export to ONNX."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torchvision
import transformers


@dataclasses.dataclass
class Network:
    module: Any
    draw: Callable[[int, int], dict[str, torch.Tensor]]  # Inputs, for a batch and a length or an image's side.
    dynamic_axes: tuple[int, ...]

    def export(self, path: Path, dynamo: bool = False) -> Path:
        inputs = self.draw(2, 64)
        axes = {axis: torch.export.Dim.AUTO if dynamo else f"axis{axis}" for axis in self.dynamic_axes}
        dynamic = (
            {"dynamic_shapes": [(axes,) * len(inputs)]} if dynamo else {"dynamic_axes": dict.fromkeys(inputs, axes)}
        )
        names = {"input_names": list(inputs), "output_names": ["y"]}
        torch.onnx.export(self.module, tuple(inputs.values()), path, dynamo=dynamo, verbose=False, **names, **dynamic)
        return path


class Forward(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, run: Callable[..., torch.Tensor], *parts: Any) -> None:
        super().__init__()
        self.run = run
        self.parts = torch.nn.ModuleList(parts)
        self.eval()

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.run(*self.parts, *inputs)


def classifier(module: Any, dtype: torch.dtype = torch.float32) -> Network:
    def draw(batch: int, side: int) -> dict[str, torch.Tensor]:
        return {"x": torch.randn(batch, 3, side, side).to(dtype)}

    return Network(Forward(lambda net, x: net(x), module.to(dtype)), draw, (0, 2, 3))


def seeded_classifier(name: str, dtype: torch.dtype = torch.float32) -> Network:
    torch.manual_seed(0)
    module = torchvision.models.get_model(name)
    with torch.no_grad():  # Statistics of its own keep each layer's values near 1.
        for norm in module.modules():
            if isinstance(norm, torch.nn.BatchNorm2d):
                norm.momentum = 1
        module(torch.randn(8, 3, 64, 64))
    return classifier(module, dtype)


def tokens(batch: int, length: int) -> dict[str, torch.Tensor]:
    ids = torch.randint(1000, (batch, length))
    mask = (torch.arange(length) < length - 3 * torch.arange(batch)[:, None]).long()
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids % 2}


def minilm(dtype: torch.dtype = torch.float32) -> Network:
    torch.manual_seed(0)
    sizes = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 12, "intermediate_size": 1536}
    bert = transformers.BertModel(transformers.BertConfig(**sizes, attn_implementation="eager"), False)
    return Network(Forward(lambda net, *inputs: net(*inputs)[0], bert.to(dtype)), tokens, (0, 1))


def tagger() -> Network:
    torch.manual_seed(0)
    nn = torch.nn
    parts = nn.Embedding(1000, 32), nn.LSTM(32, 48, 2, batch_first=True, bidirectional=True), nn.Linear(96, 9)
    module = Forward(lambda embed, lstm, head, ids: head(lstm(embed(ids))[0]).log_softmax(-1), *parts)
    return Network(module, lambda batch, length: {"ids": torch.randint(1000, (batch, length))}, (0, 1))


def small_cnn() -> Network:
    """Three convolutions that keep the image's size, so that its temporaries far outweigh its weights."""
    torch.manual_seed(0)
    nn = torch.nn
    layers = [layer for inputs in (3, 64, 64) for layer in (nn.Conv2d(inputs, 64, 3, padding=1), nn.ReLU())]
    return classifier(nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10)))


def export_decoder(path: Path, config: Any) -> Path:
    """A Llama-family model that takes its cache as `past_N` and gives it back as `present_N`."""
    torch.manual_seed(0)
    count = 2 * config.num_hidden_layers

    def step(net: Any, ids: torch.Tensor, mask: torch.Tensor, positions: torch.Tensor, *past: torch.Tensor) -> Any:
        cache = transformers.DynamicCache()
        for layer in range(config.num_hidden_layers):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = net(ids, mask, positions, cache).logits
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))

    past = {f"past_{i}": torch.randn(1, config.num_key_value_heads, 5, config.head_dim) for i in range(count)}
    inputs = {"ids": torch.ones(1, 3).long(), "mask": torch.ones(1, 8).long(), "positions": torch.arange(5, 8)[None]}
    shapes = [{1: torch.export.Dim.DYNAMIC}] * len(inputs) + [{2: torch.export.Dim.DYNAMIC}] * count
    torch.onnx.export(
        Forward(step, transformers.LlamaForCausalLM(config)),
        (*inputs.values(), *past.values()),
        path,
        input_names=[*inputs, *past],
        output_names=["y", *(f"present_{i}" for i in range(count))],
        dynamic_shapes=[tuple(shapes)],
        verbose=False,
    )
    return path


def smollm2() -> Any:
    sizes = {"hidden_size": 576, "intermediate_size": 1536, "num_hidden_layers": 30, "vocab_size": 49152}
    heads = {"num_attention_heads": 9, "num_key_value_heads": 3}
    return transformers.LlamaConfig(**sizes, **heads, tie_word_embeddings=True, attn_implementation="eager")
