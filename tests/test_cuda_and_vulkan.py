"""Both GPU backends in one process."""

import numpy as np
import pytest
import tenon


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float16", "float32", "int64", "float64"])
def test_a_tensor_moves_from_vulkan_to_cuda_and_back_unchanged(gpu, vulkan_gpu, dtype):
    values = np.random.default_rng(0).integers(256, size=(3001, 8000), dtype="u1").view(dtype)
    there = tenon.asarray(values, device="vulkan").T.to("cuda")
    back = there.to("vulkan")
    assert (str(there.device), str(back.device)) == ("cuda:0", "vulkan:0")
    for x in (there, back):
        assert np.asarray(x.to("cpu")).tobytes() == values.T.tobytes()
