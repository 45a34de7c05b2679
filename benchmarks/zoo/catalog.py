"""The list of models: how each is made, and how closely the two runtimes must agree on it."""

import dataclasses
import functools
import pkgutil
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .agreement import Criterion
from .folder import CASES, ModelFolder

ROOT = Path(__file__).resolve().parents[2]  # A checkout, or a bundle.
CACHE = ROOT / ".cache" / "models"

# docs/models.md gives the reason for each.
FLOAT32 = Criterion(1e-4)
FLOAT32_AMPLIFIED = Criterion(1e-3)
FLOAT16 = Criterion(2e-2)
PIPER = Criterion(3e-3)
KOKORO = Criterion(FLOAT32.tolerance, shared_operator="STFT")


@dataclasses.dataclass(frozen=True)
class Model:
    name: str
    make: Callable[[ModelFolder], object]
    criterion: Criterion
    has_twin: bool = True

    def fetch(self, cache: Path) -> ModelFolder:
        """Makes the model, unless `cache` has it. One that fails half way is not taken for complete later."""
        if not (folder := cache / self.name).exists():
            partial = cache / f"{self.name}.partial"
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(parents=True)
            self.make(ModelFolder(partial))
            partial.rename(folder)
        return ModelFolder(folder)


@dataclasses.dataclass(frozen=True)
class QuantizedModel:
    """A form of one of the float models. Its twin is that one's twin, quantised."""

    name: str
    source: str
    recipe: str
    options: dict[str, Any] = dataclasses.field(default_factory=dict)
    published: str | None = None  # What gets the real file, if that is not made by the recipe.

    def quantize(self, source: ModelFolder, folder: ModelFolder, published: bool = False) -> ModelFolder:
        folder.float_model.symlink_to(source.model.resolve())
        folder.save_inputs(map(source.inputs, CASES))
        if published and self.published:
            resolve(self.published)(folder)
        else:
            resolve(self.recipe)(folder, source.model, **self.options)
        return folder

    def fetch(self, cache: Path) -> ModelFolder:
        make = functools.partial(self.quantize, MODELS[self.source].fetch(cache), published=True)
        return Model(self.name, make, FLOAT32).fetch(cache)


def resolve(function: str) -> Any:
    """A module is imported only to make a model, since PyTorch and the hub's client are not installed everywhere."""
    return pkgutil.resolve_name(f"zoo.{function}")


def prepared(name: str, function: str, criterion: Criterion = FLOAT32, **options: bool | str) -> Model:
    def make(folder: ModelFolder) -> None:
        resolve(function)(folder, **options)

    return Model(name, make, criterion)


def exported(
    function: str, exporters: tuple[str, ...] = ("torchscript", "dynamo"), criterion: Criterion = FLOAT32
) -> list[Model]:
    def make(exporter: str, folder: ModelFolder) -> None:
        import torch

        with torch.no_grad():
            resolve(function)().save(folder, exporter)

    name = function.partition(":")[2].replace("_", "-")
    return [Model(f"{name}-{each}", functools.partial(make, each), criterion) for each in exporters]


ALL_EXPORTERS = "torchscript", "dynamo", "opset23"
MODELS = {
    model.name: model
    for model in [
        prepared("piper", "downloads:piper", PIPER),
        dataclasses.replace(prepared("kokoro", "kokoro:whole", KOKORO), has_twin=False),
        prepared("kokoro-stages", "kokoro:in_stages"),
        prepared("minilm", "downloads:minilm"),
        prepared("minilm-float16", "downloads:minilm_float16", FLOAT16),
        prepared("minilm-extended", "downloads:minilm_from_session"),
        prepared("minilm-o2", "downloads:minilm_from_optimizer"),
        prepared("minilm-o3", "downloads:minilm_from_optimizer", enable_gelu_approximation=True),
        prepared("minilm-multi-head", "downloads:minilm_from_optimizer", use_multi_head_attention=True),
        *exported("encoders:bert", ALL_EXPORTERS),
        *exported("encoders:t5_encoder"),
        *exported("decoders:t5_decoder"),
        *exported("encoders:whisper_encoder", criterion=FLOAT32_AMPLIFIED),
        *exported("decoders:whisper_decoder", ALL_EXPORTERS),
        *exported("encoders:wav2vec2", criterion=FLOAT32_AMPLIFIED),
        *exported("encoders:resnet_18", ("torchscript",)),
        *exported("encoders:vit"),
        *exported("encoders:dinov2", criterion=FLOAT32_AMPLIFIED),
        *exported("encoders:detr", criterion=FLOAT32_AMPLIFIED),
        *exported("decoders:distilgpt2"),
        *exported("decoders:smollm2", ALL_EXPORTERS),
        prepared("smollm2-genai", "genai:smollm2"),
        *exported("detectors:ssdlite"),
        *exported("detectors:maskrcnn", ("torchscript",), criterion=FLOAT32_AMPLIFIED),
    ]
}

QUANTIZED_MODELS = {
    model.name: model
    for model in [
        QuantizedModel("kokoro-int8", "kokoro-stages", "quantized:dynamic", {"weights": "QUInt8"}, "kokoro:quantized"),
        QuantizedModel("minilm-int8", "minilm", "quantized:dynamic", {}, "downloads:minilm_quantized"),
        QuantizedModel("minilm-4-bit", "minilm", "quantized:four_bits"),
        QuantizedModel("resnet-18-qdq", "resnet-18-torchscript", "quantized:static", {"form": "QDQ"}),
        QuantizedModel("resnet-18-qoperator", "resnet-18-torchscript", "quantized:static", {"form": "QOperator"}),
        QuantizedModel(
            "smollm2-genai-int4",
            "smollm2-genai",
            "quantized:four_bits",
            {"int8_activations": True},
            "genai:smollm2_int4",
        ),
    ]
}

# Rows C1 and C2 time these. Their weights are seeded, so they are not among the real models.
CLASSIFIERS = {
    "mobilenet-v2": "mobilenet_v2",
    "mobilenet-v3": "mobilenet_v3_large",
    "efficientnet-b0": "efficientnet_b0",
    "resnet-50": "resnet50",
    "convnext-t": "convnext_tiny",
}
TIMED_MODELS = {
    **{name: prepared(f"seeded-{name}", "timed:classifier", architecture=each) for name, each in CLASSIFIERS.items()},
    "bert-base": prepared("seeded-bert-base", "timed:bert_base"),
    "whisper-tiny-encoder": prepared("seeded-whisper-tiny-encoder", "timed:whisper_tiny_encoder"),
}
