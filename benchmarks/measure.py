"""CPU time and peak memory, of code in this process and of other programs."""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

RVFLOW = [sys.executable, "-m", "rvflow"]


class Cost(NamedTuple):
    seconds: float
    peak_gb: float


def _cpu_so_far() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def cpu_seconds(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The median over the repeats, and the last result."""
    times = []
    for _ in range(repeats):
        started = _cpu_so_far()
        result = work()
        times.append(_cpu_so_far() - started)
    return sorted(times)[repeats // 2], result


def run_program(command: list[Any], log: Path) -> Cost:
    """The CPU time of a program and its children, and the peak memory of the largest."""
    with log.open("w") as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command[0]} failed. See {log}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6)
