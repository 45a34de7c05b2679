"""Trained models of text, speech and images that run once over their whole input."""

from typing import Any

import numpy as np
import timm
import torch
import transformers
from onnx_models import Forward

from . import samples
from .export import Exportable, Tensors

BERT = "google-bert/bert-base-uncased"
T5 = "google-t5/t5-small"
WHISPER = "openai/whisper-tiny"
IMAGE_AXES = {0: "batch", 2: "height", 3: "width"}


def pretrained(kind: str, repository: str, **options: Any) -> Any:
    return getattr(transformers, kind).from_pretrained(repository, dtype=torch.float32, **options).eval()


def encoder(network: Any, cases: list[Tensors], axes: dict[int, str], outputs: list[str]) -> Exportable:
    """The second case is also the example, so it must be a batch."""

    def run(net: Any, *inputs: torch.Tensor) -> Any:
        result = net(**dict(zip(cases[0], inputs, strict=True)))
        return tuple(result[name] for name in outputs)

    return Exportable(Forward(run, network), cases[1], dict.fromkeys(cases[0], axes), outputs, cases)


def tokens(repository: str, sentences: list[str]) -> Tensors:
    return dict(transformers.AutoTokenizer.from_pretrained(repository)(sentences, padding=True, return_tensors="pt"))


def text_encoder(network: Any, repository: str, outputs: list[str]) -> Exportable:
    cases = [tokens(repository, batch) for batch in (samples.SENTENCES[:1], samples.SENTENCES[1:])]
    return encoder(network, cases, {0: "batch", 1: "length"}, outputs)


def bert() -> Exportable:
    return text_encoder(pretrained("BertModel", BERT), BERT, ["last_hidden_state", "pooler_output"])


def t5_encoder() -> Exportable:
    return text_encoder(pretrained("T5EncoderModel", T5), T5, ["last_hidden_state"])


def log_mel(batch: int) -> Tensors:
    recordings = [samples.speech(line) for line in samples.PHONEMES[:batch]]
    extract = transformers.WhisperFeatureExtractor.from_pretrained(WHISPER)
    return dict(extract(recordings, sampling_rate=samples.SPEECH_RATE, return_tensors="pt"))


def whisper_encoder() -> Exportable:
    network = pretrained("WhisperModel", WHISPER).encoder
    return encoder(network, [log_mel(1), log_mel(2)], {0: "batch"}, ["last_hidden_state"])


def wav2vec2() -> Exportable:
    first, second = ((x - x.mean()) / x.std() for x in map(samples.speech, samples.PHONEMES))
    cases = [{"input_values": torch.from_numpy(x)} for x in (first[None], np.stack([first[: len(second)], second]))]
    network = pretrained("Wav2Vec2ForCTC", "facebook/wav2vec2-base-960h")
    return encoder(network, cases, {0: "batch", 1: "samples"}, ["logits"])


def pixels(batch: int, height: int, width: int) -> Tensors:
    """Normalised about as ImageNet is."""
    return {"pixel_values": torch.from_numpy((samples.photographs(batch, height, width) - 0.45) / 0.225)}


def resnet_18() -> Exportable:
    network = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    cases = [pixels(1, 224, 224), pixels(2, 224, 224)]
    return Exportable(
        Forward(lambda net, x: net(x), network), cases[1], {"pixel_values": {0: "batch"}}, ["logits"], cases
    )


def vit() -> Exportable:
    network = pretrained("ViTForImageClassification", "google/vit-base-patch16-224")
    return encoder(network, [pixels(1, 224, 224), pixels(2, 224, 224)], {0: "batch"}, ["logits"])


def dinov2() -> Exportable:
    network = pretrained("Dinov2Model", "facebook/dinov2-small")
    return encoder(network, [pixels(1, 224, 224), pixels(2, 168, 140)], IMAGE_AXES, ["last_hidden_state"])


def detr() -> Exportable:
    network = pretrained("DetrForObjectDetection", "facebook/detr-resnet-50")
    return encoder(network, [pixels(1, 480, 400), pixels(2, 256, 320)], IMAGE_AXES, ["logits", "pred_boxes"])
