"""SmolLM2 as ONNX Runtime GenAI's model builder writes it, with GroupQueryAttention and external data."""

import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download

from . import decoders
from .folder import ModelFolder


def input_name(exported_name: str) -> str:
    if not exported_name.startswith("past_"):
        return exported_name
    layer, part = divmod(int(exported_name.removeprefix("past_")), 2)
    return f"past_key_values.{layer}.{('key', 'value')[part]}"


def build(folder: ModelFolder, precision: str) -> None:
    names = "config.json", "generation_config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"
    [source] = {str(Path(hf_hub_download(decoders.SMOLLM2, name)).parent) for name in names}
    with tempfile.TemporaryDirectory() as scratch:
        paths = ["-i", source, "-o", str(folder.path), "-c", scratch]
        options = ["-p", precision, "-e", "cpu", "--extra_options", "hf_token=false"]
        command = [sys.executable, "-m", "onnxruntime_genai.models.builder", *paths, *options]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def smollm2_int4(folder: ModelFolder) -> None:
    build(folder, "int4")


def smollm2(folder: ModelFolder) -> None:
    build(folder, "fp32")
    with torch.no_grad():
        cases = decoders.smollm2().cases
    folder.save_inputs(
        {input_name(name): x.numpy() for name, x in case.items() if name != "position_ids"} for case in cases
    )
