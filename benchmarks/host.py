"""What Linux says of this machine's CPU, and of a process's memory."""

import re
from pathlib import Path


def cpu_name() -> str:
    """AArch64 gives none."""
    return str(next(iter(re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())), "a CPU"))


def peak_megabytes(process: int | str = "self") -> float:
    """Its peak resident memory, or 0 once it has ended."""
    return sum(map(int, re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{process}/status").read_text()))) * 1024 / 1e6
