"""The timer for calls from Python, which follows timing.hpp step for step."""

import time
from collections.abc import Callable


def median_seconds(call: Callable[[], object], wait: Callable[[], object]) -> float:
    return time_calls(call, wait)[0]


def time_calls(call: Callable[[], object], wait: Callable[[], object]) -> tuple[float, float]:
    """The median seconds of a call, and the interquartile range as a fraction of that."""

    def time_batch(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        wait()
        return time.perf_counter() - start

    if time_batch(1) > 2 and (slow := time_batch(1)) > 2:
        return slow, 0
    calls = 1
    while time_batch(calls) < 0.005:
        calls *= 2
    times: list[float] = []
    while len(times) < 3 or (len(times) < 15 and sum(times) < 0.1):
        times.append(time_batch(calls))
    low, median, high = (sorted(times)[len(times) * quarters // 4] for quarters in (1, 2, 3))
    return median / calls, (high - low) / median
