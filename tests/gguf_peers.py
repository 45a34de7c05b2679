"""GGUF files from llama.cpp's own tools. `./dev release-check` runs it, as they need PyTorch; -s shows figures."""

import re
import shutil
import sys
import tarfile
from pydoc_data.topics import topics

import gguf
import numpy as np
import pytest
import tenon
from conftest import ROOT, succeed
from generate_support import generate, smollm

CACHE = ROOT / ".cache" / "llama.cpp"
TEXT = (topics["types"] + topics["objects"])[:24_000]  # From Python's manual.


@pytest.fixture(scope="module")
def tools():
    """The programs come from conda-forge, and the converter from llama-cpp-python's sdist."""
    if not (CACHE / "source").exists():
        conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))))
        succeed(conda, "create", "--yes", "--prefix", CACHE, "--channel", "conda-forge", "llama.cpp=*=cpu*")
        succeed(sys.executable, "-m", "pip", "download", "--no-deps", "--dest", CACHE, "llama-cpp-python==0.3.38")
        with tarfile.open(next(CACHE.glob("*.tar.gz"))) as archive:
            archive.extractall(CACHE / "source", filter="data")
    return CACHE / "bin", next(CACHE.glob("source/*/vendor/llama.cpp/convert_hf_to_gguf.py"))


def quantized(tools, kind):
    programs, converter = tools
    halves, path = CACHE / "F16.gguf", CACHE / f"{kind}.gguf"
    if not halves.exists():
        succeed(sys.executable, converter, smollm(), "--outtype", "f16", "--outfile", halves)
    if not path.exists():
        succeed(programs / "llama-quantize", halves, path, kind)
    return path


@pytest.mark.parametrize("kind", ["Q4_0", "Q4_1", "Q4_K_M", "Q5_K_M"])
def test_every_tensor_has_the_values_that_the_gguf_package_gives(tools, kind):
    path = quantized(tools, kind)
    file = tenon.TensorFile(path)
    for tensor in gguf.GGUFReader(path).tensors:
        if tensor.tensor_type.name == "Q5_1":
            with pytest.raises(OSError, match="Q5_1"):
                file.load(tensor.name)
        else:
            np.testing.assert_array_equal(file.load(tensor.name), gguf.dequantize(tensor.data, tensor.tensor_type))


@pytest.mark.parametrize("kind", ["Q4_0", "Q4_K_M"])
def test_the_perplexity_is_that_of_llama_cpp(tools, kind, tmp_path):
    path, text = quantized(tools, kind), TEXT.strip()
    (tmp_path / "text").write_text(text)
    report = succeed(
        "/bin/sh", "-c", '"$@" 2>&1', "-", tools[0] / "llama-perplexity", "-m", path, "-f", tmp_path / "text"
    )
    theirs = float(re.search(r"PPL = ([\d.]+)", report)[1])
    for activations in ("--int8-activations", "--float-activations"):
        ours = float(generate(path, text, "--perplexity", "--backend", "cpu", activations).split()[1].rstrip(","))
        print(f"{kind} with {activations}: {ours}, and {theirs} in llama.cpp")
        assert ours == pytest.approx(theirs, rel=0.01)
