"""Times one ONNX model in Tenon or in ONNX Runtime, in a process of its own, and answers as main.cpp does.

It leaves the first output beside the inputs, for the two sides to be compared.
"""

import importlib
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from host import peak_megabytes
from timing import time_calls

Arrays = dict[str, Any]
Run = Callable[[Arrays], list[Any]]


def in_tenon(path: str, device: str, threads: int, **options: Any) -> Run:
    import tenon

    tenon.set_thread_count(threads)
    model = tenon.onnx.Model(path, device, **options)
    names = list(model.outputs)
    return lambda inputs: list(map(model.run(inputs).__getitem__, names))


def in_onnxruntime(path: str, _device: str, threads: int) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options)
    return lambda inputs: session.run(None, inputs)


def in_openvino(path: str, _device: str, threads: int) -> Run:
    """Held to float32, since by default it multiplies in bfloat16 where the CPU can."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # Without it, no usage data is sent.
    openvino = importlib.import_module("openvino")
    settings = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    return lambda inputs: list(request.infer(inputs, share_inputs=True, share_outputs=True).to_tuple())


RUNTIMES: dict[str, Callable[..., Run]] = {"tenon": in_tenon, "onnxruntime": in_onnxruntime, "openvino": in_openvino}


def main(runtime: str, path: str, device: str, threads: str, folder: str) -> None:
    package = importlib.import_module(runtime)
    inputs: Arrays = dict(np.load(Path(folder) / "inputs.npz"))
    if device != "cpu":
        inputs = {name: package.asarray(x, device=device) for name, x in inputs.items()}
    start = time.perf_counter()
    run = RUNTIMES[runtime](path, device, int(threads))
    loaded = time.perf_counter()
    run(inputs)
    first = time.perf_counter()
    for _ in range(5):
        output = run(inputs)[0]
    np.save(Path(folder) / f"{runtime}.npy", output)

    def step() -> None:
        outputs = run(inputs)
        if "state" in inputs:  # The voice detector: its caller reads each probability, and passes the state on.
            outputs[0].item()
            inputs["state"] = outputs[1]

    timing = time_calls(step, lambda: package.synchronize(device) if device != "cpu" else None)
    times = f"loads in {(loaded - start) * 1e3:.1f} ms, first runs in {(first - loaded) * 1e3:.1f} ms"
    print(f"{Path(path).name}: {runtime} {times}, and peaks at {peak_megabytes():.0f} MB", file=sys.stderr)
    print(*timing, package.memory_stats(device).peak_in_use / 1e6 if runtime == "tenon" else 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
