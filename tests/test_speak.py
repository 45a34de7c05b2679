"""examples/speak, with a real Piper voice."""

import shutil
import wave

import numpy as np
import onnxruntime
import pytest
from conftest import online, run, succeed
from huggingface_hub import hf_hub_download
from zoo.samples import PHONEMES, PIPER, piper_inputs

pytestmark = online


@pytest.fixture(scope="module")
def voice():
    hf_hub_download(PIPER[0], f"{PIPER[1]}.json")
    return hf_hub_download(*PIPER)


def spoken(folder, *arguments):
    succeed("examples/speak", *arguments, "--output", folder / "speech.wav")
    with wave.open(str(folder / "speech.wav")) as audio:
        assert (audio.getnchannels(), audio.getframerate()) == (1, 22050)
        return np.frombuffer(audio.readframes(audio.getnframes()), "<i2") / 32768


@pytest.mark.parametrize("device", ["cpu", "cuda", "vulkan"], indirect=True)
def test_it_says_what_onnx_runtime_says(voice, device, tmp_path):
    expected = onnxruntime.InferenceSession(voice).run(None, piper_inputs(PHONEMES[1]))[0].ravel()
    actual = spoken(tmp_path, voice, PHONEMES[1], "--variation", 0, "--backend", device)
    np.testing.assert_allclose(actual, expected, atol=3e-4)


def test_a_seed_repeats_the_speech(voice, tmp_path):
    first, again, other = (spoken(tmp_path, voice, PHONEMES[1], "--seed", seed).tobytes() for seed in (1, 1, 2))
    assert first == again != other


def test_errors_name_their_cause(voice, tmp_path):
    shutil.copyfile(voice, tmp_path / "alone.onnx")
    for arguments, words in [
        ([voice, "hi 猫"], 'no phoneme for the start of "猫'),
        ([voice, "hi", "--speaker", 1], "speakers are 0 to 0"),
        ([tmp_path / "alone.onnx", "hi"], "alone.onnx.json: cannot open it"),
        ([voice, "hi", "-o", tmp_path / "none" / "a.wav"], "cannot write"),
    ]:
        result = run("examples/speak", *arguments)
        assert (result.returncode, words in result.stderr) == (1, True), result.stderr
