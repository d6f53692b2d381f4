"""CPU time and peak memory, of code in this process and of other programs."""

import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

RVFLOW = [sys.executable, "-m", "rvflow"]
# A program inherits its parent's peak memory, so a small process starts it.
LAUNCHER = """
import os, sys
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)])
_, status, usage = os.wait4(child, 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6)
sys.exit(bool(status))
"""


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
        launched = [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)]
        done = subprocess.run(launched, stdout=subprocess.PIPE, stderr=output)
    if done.returncode:
        raise SystemExit(f"{command[0]} failed. See {log}")
    return Cost(*map(float, done.stdout.split()))
