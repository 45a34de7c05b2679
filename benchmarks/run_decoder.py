"""One side of row D4: decodes with an ONNX model that takes `past_N` and gives `present_N`, in a process of its own.

Its turns continue one sequence, so every token meets a length that the runtime has not seen.
"""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from gpu_usage import used_megabytes
from host import peak_megabytes
from run_onnx import Arrays
from run_turns import answer
from workers import requests

CHECKED_TOKENS = 4

Step = Callable[[Arrays], Any]  # From the inputs other than the cache, to the logits.


def past_name(present: str) -> str:
    return present.replace("present", "past")


def in_tenon(path: str, past: Arrays, threads: int, **options: Any) -> Step:
    import tenon

    tenon.set_thread_count(threads)
    model = tenon.onnx.Model(path, **options)
    presents = {name: past_name(name) for name in model.outputs if name != "logits"}

    def step(inputs: Arrays) -> Any:
        outputs = model.run(inputs | past)
        past.update((name, outputs[present]) for present, name in presents.items())
        return outputs["logits"]

    return step


def in_onnxruntime(path: str, past: Arrays, threads: int, bound: bool = False) -> Step:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options)
    outputs = [output.name for output in session.get_outputs()]
    pasts = [*map(past_name, outputs[1:])]

    def step(inputs: Arrays) -> Any:
        logits, *presents = session.run(None, inputs | past)
        past.update(zip(pasts, presents, strict=True))
        return logits

    def step_bound(inputs: Arrays) -> Any:
        binding = session.io_binding()
        for name, x in (inputs | past).items():
            (binding.bind_cpu_input if isinstance(x, np.ndarray) else binding.bind_ortvalue_input)(name, x)
        for name in outputs:
            binding.bind_output(name)
        session.run_with_iobinding(binding)
        logits, *presents = binding.get_outputs()
        past.update(zip(pasts, presents, strict=True))
        return logits.numpy()

    return step_bound if bound else step


RUNTIMES: dict[str, Callable[..., Step]] = {"tenon": in_tenon, "onnxruntime": in_onnxruntime}


def main(runtime: str, settings: str, model: str, inputs_file: str, threads: str, depth: str, output_file: str) -> None:
    options, idle = json.loads(settings), used_megabytes()
    on_gpu = options.get("device") == "cuda"
    past = {name: x[:1, :, :0] for name, x in np.load(inputs_file).items() if name.startswith("past")}
    step = RUNTIMES[runtime](model, past, int(threads), **options)
    package, length = sys.modules[runtime], 0
    answer(version=package.__version__)

    def feed(ids: list[int]) -> tuple[Any, int, float]:
        """The logits, the likeliest next token as a number on the host, and the seconds until that is known."""
        nonlocal length
        start = time.perf_counter()
        positions = np.arange(length, length := length + len(ids))[None]
        mask = np.ones((1, length), np.int64)
        logits = step({"input_ids": np.array([ids], np.int64), "attention_mask": mask, "position_ids": positions})[
            0, -1
        ]
        token = package.argmax(logits).item() if on_gpu else int(np.asarray(logits).argmax())
        return logits, token, time.perf_counter() - start

    token = 0
    for request in requests():
        if request == "check":  # Every side is given the same tokens here, so a near tie cannot part them.
            ids = np.random.default_rng(0).integers(100, size=int(depth) + CHECKED_TOKENS).tolist()
            fed = [feed(each) for each in [ids[: int(depth)], *([each] for each in ids[int(depth) :])]]
            np.save(output_file, np.stack([np.asarray(logits) for logits, _, _ in fed]))
            token, first = fed[-1][1], fed[1][2]
            del fed
            answer(first_seconds=first)
        else:
            times = []
            for _ in range(int(request)):
                _, token, seconds = feed([token])
                times.append(seconds)
            answer(seconds=times, megabytes=used_megabytes() - idle if on_gpu else peak_megabytes())


if __name__ == "__main__":
    main(*sys.argv[1:])
