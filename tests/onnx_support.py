import json

import numpy as np
import onnx
import tenon
from accuracy import require_close
from conftest import succeed

RUNS = 3  # Enough for a model to be planned, captured and launched.


def to_numpy(tensor):
    """With the small floats as float32."""
    return np.asarray(tensor, np.float32 if tensor.dtype.startswith(("bfloat", "float8")) else None)


def load(model, device="cpu", **options):
    return tenon.onnx.Model(model.SerializeToString(), device, **options)


def trace_of(model, inputs, folder, *options):
    """The trace's events for loading and running a model, by the command."""
    onnx.save(model, folder / "traced.onnx")
    np.savez(folder / "traced.npz", **inputs)
    arguments = ["run", folder / "traced.onnx", "--inputs", folder / "traced.npz", *options]
    succeed("cli/tenon", *arguments, TENON_TRACE=folder / "trace.json")
    return json.loads((folder / "trace.json").read_text())


def kernels_of(model, inputs, folder, *options):
    """Those of one warm run."""
    fewer, more = (trace_of(model, inputs, folder, "--repeat", repeats, *options) for repeats in (1, 2))
    return more[len(fewer) :]


def expect(model, inputs, expected, tolerance=1e-5):
    for _ in range(RUNS):
        outputs = model.run(inputs)
        for name, values in expected.items():
            assert outputs[name].shape == np.shape(values)
            require_close(to_numpy(outputs[name]), values, tolerance)
