"""Trained decoders, which take their cache of keys and values as `past_N` and give it back as `present_N`.

The first case is one token after a cache that the model itself has filled. The second is a batch of prompts, with an
empty cache.
"""

from collections.abc import Callable
from typing import Any

import torch
import transformers
from onnx_models import Forward

from . import samples
from .encoders import T5, WHISPER, log_mel, pretrained, tokens
from .export import Exportable, Tensors

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
AXES = {
    "input_ids": {0: "batch", 1: "length"},
    "position_ids": {0: "batch", 1: "length"},
    "attention_mask": {0: "batch", 1: "total"},
    "encoder_hidden_states": {0: "batch", 1: "source"},
    "encoder_attention_mask": {0: "batch", 1: "source"},
}
CACHE_AXES = {0: "batch", 2: "past"}

Step = Callable[[Any, Tensors, Any], torch.Tensor]  # From the network, its inputs and its cache, to logits.
Inputs = Callable[[int, int, int], Tensors]  # For a batch, from one position up to another.


def decoder(network: Any, step: Step, inputs: Inputs, length: int, cache_shape: tuple[int, int, int]) -> Exportable:
    """`cache_shape` is the number of layers, the number of heads, and a head's size."""
    layers, heads, head_size = cache_shape
    names = list(inputs(1, 0, 1))
    past_names = [f"past_{index}" for index in range(2 * layers)]

    def run(net: Any, *given: torch.Tensor) -> Any:
        past, cache = given[len(names) :], transformers.DynamicCache()
        for layer in range(layers):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = step(net, dict(zip(names, given, strict=False)), cache)
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))

    def case(batch: int, start: int, end: int) -> Tensors:
        past = [torch.zeros(batch, heads, 0, head_size)] * len(past_names)
        if start:
            past = run(network, *inputs(batch, 0, start).values(), *past)[1:]
        given = inputs(batch, start, end) | dict(zip(past_names, past, strict=True))
        return {name: x.contiguous() for name, x in given.items()}

    axes = {name: AXES[name] for name in names} | dict.fromkeys(past_names, CACHE_AXES)
    outputs = ["logits", *(name.replace("past", "present") for name in past_names)]
    return Exportable(Forward(run, network), case(2, 4, 7), axes, outputs, [case(1, length - 1, length), case(2, 0, 7)])


def prompts(repository: str) -> torch.Tensor:
    """Two rows of 32 tokens."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
    texts = [" ".join(samples.SENTENCES[::order]) for order in (1, -1)]
    return torch.tensor([ids[:32] for ids in tokenizer(texts)["input_ids"]])


def language_model(repository: str) -> Exportable:
    network, ids = pretrained("AutoModelForCausalLM", repository), prompts(repository)
    config = network.config

    def inputs(batch: int, start: int, end: int) -> Tensors:
        mask, positions = torch.ones(batch, end).long(), torch.arange(start, end).repeat(batch, 1)
        return {"input_ids": ids[:batch, start:end], "attention_mask": mask, "position_ids": positions}

    def step(net: Any, given: Tensors, cache: Any) -> Any:
        return net(**given, past_key_values=cache).logits

    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    cache_shape = config.num_hidden_layers, heads, config.hidden_size // config.num_attention_heads
    return decoder(network, step, inputs, ids.shape[1], cache_shape)


def distilgpt2() -> Exportable:
    return language_model("distilbert/distilgpt2")


def smollm2() -> Exportable:
    return language_model(SMOLLM2)


def with_cross_attention(cache: Any) -> Any:
    return transformers.EncoderDecoderCache(cache, transformers.DynamicCache())


def t5_decoder() -> Exportable:
    network, ids = pretrained("T5ForConditionalGeneration", T5), prompts(T5)
    source = tokens(T5, samples.SENTENCES[:2])
    states = network.encoder(**source).last_hidden_state

    def inputs(batch: int, start: int, end: int) -> Tensors:
        encoded = {"encoder_hidden_states": states[:batch], "encoder_attention_mask": source["attention_mask"][:batch]}
        return {"input_ids": ids[:batch, start:end], **encoded}

    def step(net: Any, given: Tensors, cache: Any) -> Any:
        hidden = net.decoder(**given, past_key_values=with_cross_attention(cache)).last_hidden_state
        return net.lm_head(hidden * net.model_dim**-0.5)

    config = network.config
    return decoder(network, step, inputs, ids.shape[1], (config.num_decoder_layers, config.num_heads, config.d_kv))


def whisper_decoder() -> Exportable:
    network, ids = pretrained("WhisperForConditionalGeneration", WHISPER), prompts(WHISPER)
    states = network.model.encoder(**log_mel(2)).last_hidden_state

    def inputs(batch: int, start: int, end: int) -> Tensors:
        return {"input_ids": ids[:batch, start:end], "encoder_hidden_states": states[:batch]}

    def step(net: Any, given: Tensors, cache: Any) -> Any:
        return net.proj_out(net.model.decoder(**given, past_key_values=with_cross_attention(cache)).last_hidden_state)

    config = network.config
    heads = config.decoder_attention_heads
    return decoder(network, step, inputs, 12, (config.decoder_layers, heads, config.d_model // heads))
