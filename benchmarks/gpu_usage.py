"""What the first GPU is, how much of its memory is in use, and which kernels a call runs on it."""

import collections
import ctypes
import functools
import importlib.util
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any


@functools.cache
def management_library() -> tuple[Any, Any] | None:
    """NVML and the card's handle. It needs no CUDA context, and sees every process."""
    try:
        library = ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return None
    card = ctypes.c_void_p()
    return (
        None
        if library.nvmlInit_v2() or library.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(card))
        else (library, card)
    )


def card_name() -> str:
    name = ctypes.create_string_buffer(b"no GPU", 96)
    if found := management_library():
        found[0].nvmlDeviceGetName(found[1], name, len(name))
    return name.value.decode()


def used_megabytes() -> float:
    total_free_used = (ctypes.c_ulonglong * 3)()
    if found := management_library():
        found[0].nvmlDeviceGetMemoryInfo(found[1], total_free_used)
    return int(total_free_used[2]) / 1e6


def with_pytorch_libraries() -> dict[str, str]:
    """An environment in which Tenon uses PyTorch's cuDNN, cuBLAS and CUDA runtime."""
    torch = importlib.util.find_spec("torch")
    libraries = (Path(torch.origin).parents[1] / "nvidia").glob("*/lib") if torch and torch.origin else []
    search = filter(None, [*map(str, libraries), os.environ.get("LD_LIBRARY_PATH")])
    return {**os.environ, "LD_LIBRARY_PATH": os.pathsep.join(search)}


def kernel_seconds(call: Callable[[], object], calls: int) -> dict[str, list[float]]:
    """The durations of the kernels, copies and fills of so many calls, by name, whichever library launches them.

    A kernel may start early and wait for the one before it, so time that two share counts for the first to end.
    """
    import torch

    torch.cuda.synchronize()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA], acc_events=True) as profile:
        for _ in range(calls):
            call()
        torch.cuda.synchronize()
    seconds = collections.defaultdict(list)
    events = [event for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA]
    counted = 0.0
    for event in sorted(events, key=lambda event: event.time_range.end):
        seconds[event.name].append((event.time_range.end - max(event.time_range.start, counted)) / 1e6)
        counted = event.time_range.end
    if not seconds:
        raise RuntimeError("the profiler saw no kernel")
    return seconds


def profile_lines(call: Callable[[], object], count: int, calls: int = 5) -> Iterator[str]:
    """The `count` kernels that take the longest in all."""
    kernels = sorted(kernel_seconds(call, calls).items(), key=lambda item: -sum(item[1]))
    total = sum(sum(times) for _, times in kernels)
    yield f"{total / calls * 1e6:9.1f} µs in {sum(len(times) for _, times in kernels) / calls:.0f} kernels"
    for name, times in kernels[:count]:
        for noise in ("void ", "tenon::", "cuda::", "(anonymous namespace)::"):
            name = name.replace(noise, "")
        yield f"{sum(times) / calls * 1e6:9.1f} µs {sum(times) / total:4.0%} {len(times) / calls:4.0f}× {name[:110]}"
