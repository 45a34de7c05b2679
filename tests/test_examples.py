import json
import re
import shutil
import subprocess
import wave

import numpy as np
import pytest
from conftest import BUILD, ROOT, run, run_measured, succeed

SPEECH = ROOT / "examples" / "vad" / "speech.flac"


def stretches(output):
    return np.array(re.findall(r"Speech: +([\d.]+) s to ([\d.]+) s", output), float)


def convert(source, target, *options):
    subprocess.run(["sndfile-convert", *options, source, target], check=True, capture_output=True)
    return target


def write_wav(path, channels, rate):
    with wave.open(str(path), "wb") as file:
        file.setparams((len(channels), 2, rate, 0, "NONE", ""))
        file.writeframes(np.stack(channels, 1).clip(-32768, 32767).astype("<i2").tobytes())
    return path


@pytest.fixture
def wav(tmp_path):
    return convert(SPEECH, tmp_path / "speech.wav", "-pcm16")


@pytest.fixture
def vad(weights):
    return lambda *arguments: succeed("examples/vad", "--weights", weights, *arguments)


def refusal(*arguments):
    result = run("examples/vad", *arguments)
    assert (result.returncode, result.stdout) == (1, "")
    return result.stderr


def test_first_program(device):
    assert succeed("examples/first-program", device) == "8 17 17 39 "


def test_training_learns_alike_on_every_backend(device):
    def figures(name):
        return [float(value) for value in re.findall(r"\d+\.\d+", succeed("examples/train", name))]

    *losses, accuracy = figures(device)
    assert losses[-1] < losses[0] / 10
    assert accuracy > 98
    assert accuracy == pytest.approx(figures("cpu")[-1], abs=0.11)


def test_the_shared_recording_gives_its_probabilities(device, silero, vad, tmp_path):
    output = vad("--backend", device, "--probabilities", tmp_path / "p.npy", silero / "speech.wav")
    assert re.match(rf"Device: +{device}", output)
    expected = np.load(silero / "speech_probabilities.npy")
    np.testing.assert_allclose(np.load(tmp_path / "p.npy"), expected, rtol=0, atol=1e-5, strict=True)


def test_the_default_recording_has_three_sentences(vad):
    output = vad()
    assert len(stretches(output)) == 3
    assert re.search(r"Timeline: \.+#+\.+#+\.+#+\.+\nTime: ", output)


def test_other_rates_channels_and_formats_give_the_same_speech(vad, wav, tmp_path):
    with wave.open(str(wav)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2")
    length = len(samples) * 44100 // 16000
    resampled = np.fft.irfft(np.fft.rfft(samples), length) * length / len(samples)
    stereo = write_wav(tmp_path / "stéréo 44.wav", [resampled * 0.8, resampled * 1.2], 44100)
    streamed = tmp_path / "streamed.wav"
    header, _, rest = wav.read_bytes().partition(b"data")
    streamed.write_bytes(header + b"data" + b"\xff" * 4 + rest[4:])
    expected = stretches(vad())
    for path in (
        stereo,
        streamed,
        convert(stereo, tmp_path / "a.flac", "-pcm24"),
        convert(wav, tmp_path / "a.ogg", "-vorbis"),
    ):
        np.testing.assert_allclose(stretches(vad(path)), expected, atol=0.07)


@pytest.mark.parametrize("count", [0, 1, 16000])
def test_silence_has_no_speech(vad, tmp_path, count):
    assert "Speech:   none" in vad(write_wav(tmp_path / "silence.wav", [np.zeros(count)], 16000))


def test_an_hour_takes_no_more_memory_than_ten_minutes(weights, tmp_path):
    def peak_megabytes(samples):
        path = tmp_path / "long.wav"
        with wave.open(str(path), "wb") as file:
            file.setparams((1, 2, 16000, 0, "NONE", ""))
            for first in range(0, samples, piece):
                file.writeframes(np.random.default_rng(0).bytes(2 * min(piece, samples - first)))
        result, megabytes = run_measured("examples/vad", "--backend", "cpu", "--weights", weights, path)
        assert f"for {samples / 16000:.2f} s of audio" in result.stdout
        return megabytes

    # Both end in a piece of the same length, which has buffers of its own.
    hour, piece = 3600 * 16000, 2048 * 512
    assert peak_megabytes(hour) < min(500, 1.1 * peak_megabytes(hour - 45 * piece))


def test_truncated_files_are_refused(weights, wav, tmp_path):
    def cut(path):
        short = tmp_path / f"short{path.suffix}"
        short.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
        return short

    for arguments in ((cut(weights),), (weights, cut(wav)), (weights, cut(SPEECH))):
        assert re.search(r"short\.\w+.*truncated", refusal("--weights", *arguments))
    assert "README.md: cannot read it as audio" in refusal("--weights", weights, ROOT / "README.md")


@pytest.mark.parametrize("counted", [0, 32000])
def test_a_recording_whose_header_was_never_finished_is_refused(weights, wav, counted):
    content = bytearray(wav.read_bytes())
    at = content.index(b"data") + 4
    content[4:8], content[at : at + 4] = (at - 4 + counted).to_bytes(4, "little"), counted.to_bytes(4, "little")
    wav.write_bytes(content)
    assert f"its header counts {counted // 2} samples and more follow" in refusal("--weights", weights, wav)


@pytest.mark.parametrize("rest", [b"LIST\4\0\0\0INFO", b"TAG" + bytes(125), bytes(300), b"\r\n"])
def test_tags_and_padding_after_the_samples_are_no_fault(vad, wav, rest):
    wav.write_bytes(wav.read_bytes() + rest)
    assert len(stretches(vad(wav))) == 3


@pytest.mark.parametrize("ending", ["aif", "au", "caf", "w64", "rf64"])
def test_other_containers_end_where_they_say(vad, tmp_path, ending):
    assert len(stretches(vad(convert(SPEECH, tmp_path / f"speech.{ending}", "-pcm16")))) == 3


def test_a_missing_weight_is_named(weights, tmp_path):
    renamed = tmp_path / "renamed.safetensors"
    renamed.write_bytes(weights.read_bytes().replace(json.dumps("conv3.bias").encode(), b'"conv9.bias"'))
    assert "'conv3.bias'" in refusal("--weights", renamed)


def test_an_unknown_backend_lists_the_known_ones(weights):
    assert re.search(r"unknown backend 'tpu'.*cpu.*reference", refusal("--weights", weights, "--backend", "tpu"))


def test_cuda_without_its_module_says_so_and_auto_goes_on(weights, tmp_path):
    shutil.copy(BUILD / "libtenon.so.0", tmp_path)
    alone = {"LD_PRELOAD": str(tmp_path / "libtenon.so.0")}
    assert "there is no module libtenon-backend-cuda.so" in run("examples/train", "cuda", **alone).stderr
    assert succeed("examples/vad", "--weights", weights, **alone).startswith("Device:   cpu")


def test_cuda_without_a_driver_or_a_gpu_says_so_and_auto_goes_on(cuda_module, vad, weights, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert re.search("no NVIDIA driver|finds no GPU", refusal("--weights", weights, "--backend", "cuda"))
    assert vad().startswith("Device:   cpu")
