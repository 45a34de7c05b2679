"""The cases that call Tenon from Python. Each runs in a process of its own, which answers as main.cpp does."""

import re
import sys
import threading
from pathlib import Path

import tenon
from timing import time_calls


def tiny_add(device: str) -> tuple[float, float]:
    x = tenon.Generator(1).uniform(256, device=device)
    assert (x + x).tolist() == [2 * value for value in x.tolist()]
    return time_calls(lambda: x + x, lambda: tenon.synchronize(device))


def anonymous_megabytes() -> float:
    return sum(map(int, re.findall(r"^Anonymous: +(\d+)", Path("/proc/self/smaps").read_text(), re.MULTILINE))) / 1000


def load(device: str, path: Path, count: int, length: int) -> tuple[float, float]:
    """It also makes the file, which the peer then loads."""
    if not path.exists():
        random = tenon.Generator(1)
        tensors = {str(i): random.normal(length, dtype="float16", device=device) for i in range(count)}
        tenon.save(path, tensors)

    loader = threading.Thread(target=lambda: tenon.load(path, device=device))
    loader.start()
    peak = anonymous_megabytes()
    while loader.is_alive():
        peak = max(peak, anonymous_megabytes())
    print(f"Loading: the process has {peak:.0f} MB of anonymous memory at most", file=sys.stderr)

    random = tenon.Generator(1)
    loaded = tenon.load(path, device=device)
    assert all(tenon.all(loaded[str(i)] == random.normal(length, dtype="float16", device=device)) for i in range(count))
    return time_calls(lambda: tenon.load(path, device=device), lambda: tenon.synchronize(device))


if __name__ == "__main__":
    op, device, folder, *shape = sys.argv[1:]
    timing = load(device, Path(folder) / "weights.safetensors", *map(int, shape)) if op == "load" else tiny_add(device)
    print(*timing, tenon.memory_stats(device).peak_in_use / 1e6)
