"""The peer of rows E1 and E2: one case in torch.compile, frozen, as a CUDA graph, in a process of its own.

It answers once it has compiled, and then waits. Its first run tunes kernels, so that must have the GPU to itself.
"""

import sys
import time
from typing import Any

import numpy as np
import peer
import torch
from gpu_cases import Case
from gpu_networks import build, draw
from timing import median_seconds
from torch._inductor import config
from torch._inductor.compile_fx import compile_fx
from torch.nn.attention import SDPBackend, sdpa_kernel
from workers import answer, claim_output, requests

FASTEST_FIRST = [
    SDPBackend.CUDNN_ATTENTION,
    SDPBackend.FLASH_ATTENTION,
    SDPBackend.EFFICIENT_ATTENTION,
    SDPBackend.MATH,
]


def main(name: str, device: str, output_file: str) -> None:
    claim_output()
    case = Case.parse(name)
    module = build(case.network, "sdpa").to(device, memory_format=torch.channels_last)
    inputs = [x.to(device) for x in draw(case).values()]
    inputs = [x.contiguous(memory_format=torch.channels_last) if x.ndim == 4 else x for x in inputs]
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    waited: list[float] = []

    def inductor_then_wait(graph: Any, examples: Any) -> Any:
        compiled = compile_fx(graph, examples)
        if not waited:
            paused = time.perf_counter()
            answer(version=torch.__version__)
            if next(requests(), "") != "check":
                sys.exit()
            waited.append(time.perf_counter() - paused)
        return compiled

    config.freezing = True
    compiled = torch.compile(module, backend=inductor_then_wait, dynamic=False)
    outputs = {}

    def run() -> None:
        outputs["y"] = compiled(*inputs)

    with sdpa_kernel(FASTEST_FIRST, set_priority=True):
        start = time.perf_counter()
        run()
        wait()
        first = time.perf_counter() - start - sum(waited)
        replay = peer.as_graph(run) if device == "cuda" else run
        replay()
        np.save(output_file, outputs["y"].cpu().numpy())
        torch.cuda.empty_cache()  # What tuning took is no part of a run.
        answer(first_seconds=first)
        for _ in requests():
            answer(seconds=median_seconds(replay, wait))


if __name__ == "__main__":
    main(*sys.argv[1:])
