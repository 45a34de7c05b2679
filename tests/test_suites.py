import pytest
from conftest import ROOT, succeed


def test_unit():
    succeed("tests/unit")


def test_conformance(device):
    succeed("tests/conformance", "--device", device, "~[large]")


def test_the_first_release_of_memory_may_be_on_two_threads():
    """It takes a new process each time, and tells most under a sanitizer, which leaves glibc's heap untouched."""
    for _ in range(20):
        succeed("tests/conformance", "two threads give memory back at once")


def test_conformance_at_large_sizes(device):
    """Those of `[tiles]` are sized to fill a GPU's kernels, and would take plain loops many minutes."""
    left_out = {
        "reference": "~[tiles]",
        "mock": "~[tiles]",
        "vulkan": "~conv and pooling take more*",
    }  # That has 4 GiB.
    succeed("tests/conformance", "--device", device, "[large]" + left_out.get(device, ""))


def test_conformance_on_a_real_model(device, silero):
    succeed("tests/models", "--device", device)


@pytest.mark.parametrize("isa", ["avx2", "sse2"])
def test_conformance_on_narrower_vectors(isa):
    succeed("tests/conformance", "--device", "cpu", "~[large]", TENON_CPU_ISA=isa)


def test_recurrent_layers_on_cudnn_alone(gpu):
    succeed("tests/conformance", "--device", "cuda", "[rnn]~[huge]", TENON_CUDA_RNN="cudnn")


def test_cuda_interop(gpu):
    succeed("tests/cuda-interop")


def test_the_op_table_is_current(cuda_module):
    assert (ROOT / "docs" / "op-table.md").read_text() == succeed("tests/op-table")
