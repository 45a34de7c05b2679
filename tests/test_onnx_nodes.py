"""ONNX's own node tests, from the onnx package, and Silero's two models."""

import os
import re
import wave
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import pytest
import tenon
from onnx import numpy_helper
from onnx_support import RUNS, to_numpy

FOLDER = Path(os.environ.get("TENON_NODE_TESTS") or Path(onnx.__file__).parent / "backend/test/data/node")
REFUSED = set(re.findall(r"^test_\w+", Path(__file__).with_name("onnx_refused.txt").read_text(), re.MULTILINE))
# These align the corners of the length before it is rounded down. PyTorch and ONNX Runtime use the rounded one.
DISPUTED = {f"test_resize_downsample_scales_{mode}_align_corners" for mode in ("linear", "cubic")}
RANDOM = re.compile(r"test_(bernoulli.*|training_dropout(_default)?(_mask)?)")
DRAWS = 400


def values(folder, side, ports):
    for index, port in enumerate(ports.values()):
        kind, convert = (
            (onnx.OptionalProto, numpy_helper.to_optional)
            if port.is_optional
            else (onnx.SequenceProto, numpy_helper.to_list)
            if port.is_sequence
            else (onnx.TensorProto, numpy_helper.to_array)
        )
        yield convert(kind.FromString((folder / f"{side}_{index}.pb").read_bytes()))


def saturated(*inputs):
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = (x.astype("f8") for x in inputs)
    return np.clip(np.rint((a - a_zero) @ (b - b_zero) * a_scale * b_scale / scale) + zero, -128, 127).astype("i1")


def unpooled(x, indices, shape):
    y = np.zeros(shape, x.dtype)
    y.flat[indices.ravel()] = x.ravel()
    return y


# onnx 1.21 stores wrong values for these, which ONNX Runtime does not give, and which onnx 1.24 has corrected. The
# products wrap around instead of saturating, and the indices count through another shape than the output's.
ERRATA = {f"test_qlinearmatmul_{rank}D_int8_float{bits}": saturated for rank in (2, 3) for bits in (16, 32)}
ERRATA["test_maxunpool_export_with_output_shape"] = unpooled


def require_layout(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype.name, expected.shape)


def require_same(actual, expected):
    if expected is None:
        assert actual is None
    elif isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            require_same(*pair)
    elif "float" not in actual.dtype:
        require_layout(actual, expected)
        np.testing.assert_array_equal(actual, expected)
    else:
        require_layout(actual, expected)
        # ONNX's own tolerances, with room for the last place of a 16-bit float.
        relative = {"bfloat16": 2**-6, "float16": 2**-9}.get(actual.dtype, 1e-3)
        np.testing.assert_allclose(to_numpy(actual), expected.astype("f8"), rtol=relative, atol=1e-6)


def require_distribution(name, inputs, draw):
    """The stored values of a random operator are those of one generator, so many draws are held to its definition."""
    x, *options = inputs.values()
    draws = np.stack([to_numpy(next(iter(draw().values()))) for _ in range(DRAWS)]).astype("f8")
    if "dropout" in name:
        chance = 1 - options[0]
        np.testing.assert_allclose(draws, np.where(draws != 0, x / chance, 0), rtol=1e-6)
    else:
        # ONNX's expansion of Bernoulli asks whether a uniform value is above the probability.
        chance = 1 - x if name.endswith("_expanded") else x
        assert set(np.unique(draws)) == {0, 1}
    assert np.all(abs((draws != 0).mean(0) - chance) < 5 * np.sqrt(chance * (1 - chance) / DRAWS))


def check(test, device):
    model = tenon.onnx.Model(test / "model.onnx", device, seed=1)
    is_random = RANDOM.fullmatch(test.name)
    for data in test.glob("test_data_set_*"):
        inputs = dict(zip(model.inputs, values(data, "input", model.inputs), strict=True))
        for _ in range(RUNS):
            outputs = model.run(inputs)
            for name, expected in zip(model.outputs, values(data, "output", model.outputs), strict=True):
                expected = ERRATA[test.name](*inputs.values()) if test.name in ERRATA else expected
                (require_layout if is_random else require_same)(outputs[name], expected)
        if is_random:
            require_distribution(test.name, inputs, partial(model.run, inputs, outputs=list(model.outputs)[:1]))


def test_node_tests_pass_unless_they_are_listed(device):
    refused, wrong = set(), {}
    tests = sorted(FOLDER.iterdir())
    for test in tests:
        try:
            check(test, device)
        except NotImplementedError:
            refused.add(test.name)
        except Exception as error:
            wrong[test.name] = repr(error)[:400]
    print(f"On {device}, {len(tests) - len(refused) - len(wrong)} node tests pass and {len(refused)} are refused.")
    assert {name: error for name, error in wrong.items() if name not in DISPUTED} == {}
    assert (refused, set(wrong)) == (REFUSED, DISPUTED)


@pytest.mark.parametrize("name", ["silero_vad.onnx", "silero_vad_openvino_16k.onnx"])
def test_silero_gives_its_probabilities(device, silero, name):
    with wave.open(str(silero / "speech.wav")) as audio:
        samples = np.frombuffer(audio.readframes(audio.getnframes()), "<i2").astype("f4") / 32768
    signal = np.pad(samples, (64, -len(samples) % 512))
    model = tenon.onnx.Model(silero / name, device)
    inputs = {"state": np.zeros((2, 1, 128), "f4")} | ({"sr": 16000} if "sr" in model.inputs else {})
    probabilities = []
    for start in range(0, len(signal) - 64, 512):
        outputs = model.run(inputs | {"input": signal[None, start : start + 576]})
        inputs["state"] = outputs["stateN"]
        probabilities.append(outputs["output"].item())
    np.testing.assert_allclose(probabilities, np.load(silero / "speech_probabilities_onnx.npy"), rtol=0, atol=1e-5)
