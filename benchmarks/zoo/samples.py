"""What the models are given: sentences, their phonemes, a recording of them, and a photograph."""

import functools
import json
import re
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download

from .folder import Arrays

SENTENCES = [
    "The train to the coast leaves at seven in the morning, and if the weather holds we should be able to see the "
    "islands from the window long before we reach the end of the line.",
    "A small library can run a trained model inside an application.",
    "Please call me when you get home.",
]
PHONEMES = [
    "ðə tɹˈeɪn tə ðə kˈoʊst lˈiːvz æt sˈɛvən ɪnðə mˈɔːɹnɪŋ.",  # noqa: RUF001
    "plˈiːz kˈɔːl mˌiː.",  # noqa: RUF001
]
PIPER = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
PIPER_RATE = 22050
SPEECH_RATE = 16000


def read(repository: str, file: str) -> str:
    return Path(hf_hub_download(repository, file)).read_text(encoding="utf-8")


def bert_tokens(repository: str, sentences: list[str]) -> Arrays:
    """A padded batch. Each word of the samples is a whole token, so this needs no tokenizer."""
    vocabulary = {word: index for index, word in enumerate(read(repository, "vocab.txt").split("\n"))}
    rows = [["[CLS]", *re.findall(r"\w+|\S", sentence.lower()), "[SEP]"] for sentence in sentences]
    ids = np.zeros((len(rows), max(map(len, rows))), np.int64)
    for row, words in zip(ids, rows, strict=True):
        row[: len(words)] = [vocabulary[word] for word in words]
    return {"input_ids": ids, "attention_mask": (ids != 0).astype(np.int64), "token_type_ids": np.zeros_like(ids)}


def piper_inputs(phonemes: str) -> Arrays:
    """The first and last of `scales` multiply the model's two random tensors, so at 0 it is deterministic."""
    table = json.loads(read(PIPER[0], f"{PIPER[1]}.json"))["phoneme_id_map"]
    ids = [number for symbol in "_".join(f"^{phonemes}$") for number in table[symbol]]
    return {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": np.array([0, 1, 0], np.float32)}


@functools.cache
def speech(phonemes: str) -> Any:
    """Piper's reading of the phonemes, at 16 kHz."""
    import onnxruntime

    session = onnxruntime.InferenceSession(hf_hub_download(*PIPER))
    audio = session.run(None, piper_inputs(phonemes))[0].ravel()
    return np.fft.irfft(np.fft.rfft(audio), len(audio) * SPEECH_RATE // PIPER_RATE).astype(np.float32)


def photographs(batch: int, height: int, width: int) -> Any:
    """Matplotlib's portrait of Grace Hopper, from 0 to 1 and channels first. Every second one is mirrored."""
    from matplotlib import cbook
    from PIL import Image

    image = Image.open(cbook.get_sample_data("grace_hopper.jpg")).resize((width, height))
    pixels = np.asarray(image, np.float32).transpose(2, 0, 1) / 255
    return np.stack([pixels[..., :: (-1) ** index] for index in range(batch)])
