"""Each job's memory, time and threads, from the sizes of its inputs.

A rule states what its job was measured to need, as a function of its inputs' megabytes:

    mem_mb=memory(lambda mb: 300 + 2 * mb.cohort)

Snakemake asks again when the job is ready to start. Until then an absent input counts as empty, so
a dry run shows the least that a job will ask for.
"""

import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

MEMORY_HEADROOM = 1.5
SUBMITTED_MB = 500  # on a cluster, two Snakemake processes share the job's allocation
TIME_HEADROOM = 4  # for slower processors and busy file systems
START_MINUTES = 10
MOST_THREADS = 8


def megabytes(*paths: str | Path) -> float:
    """Return the total megabytes of these files, and of the files directly inside these folders."""
    total = 0
    for path in map(Path, paths):
        if path.is_file():
            total += path.stat().st_size
        elif path.is_dir():
            total += sum(entry.stat().st_size for entry in os.scandir(path))
    return total / 1e6


def variants_in(store_mb: float) -> float:
    """Estimate the millions of variants in a store, on the high side for exomes.

    Variants grow far more slowly than calls.
    """
    return 0.9 * math.cbrt(store_mb)


class Sizes:
    """The sizes of a job's inputs. Each named input is an attribute that gives its megabytes."""

    def __init__(self, wildcards: Any, inputs: Any, threads: int = 1) -> None:
        self.wildcards, self.threads, self._inputs = wildcards, threads, inputs

    def __getattr__(self, name: str) -> float:
        return megabytes(*self._paths(name))

    def largest(self, name: str) -> float:
        """Return the megabytes of an input's largest file, for a job that holds one file at a time."""
        paths = map(Path, self._paths(name))
        files = (file for path in paths for file in (path.iterdir() if path.is_dir() else [path]))
        return max(map(megabytes, files), default=0)

    @property
    def fraction(self) -> float:
        """The fraction of the genome that the job covers, if its `block` is named like 3-of-64."""
        return 1 / int(self.wildcards.block.rpartition("-of-")[2])

    def _paths(self, name: str) -> list[str]:
        given = getattr(self._inputs, name)
        return list(given) if isinstance(given, list) else [given]


Estimate = float | Callable[[Sizes], float]


def memory(peak_mb: Estimate) -> Callable[..., int]:
    """Return a rule's `mem_mb`, given the megabytes that its job uses at its peak."""
    return _request(peak_mb, MEMORY_HEADROOM, SUBMITTED_MB)


def minutes(cpu_seconds: Estimate) -> Callable[..., int]:
    """Return a rule's `runtime`, given its job's CPU seconds."""
    return _request(cpu_seconds, TIME_HEADROOM / 60, START_MINUTES)


def workers(cpu_seconds: Callable[[Sizes], float], most: int = MOST_THREADS) -> Callable[..., int]:
    """Return a rule's `threads`: one for each minute of work that can run in parallel."""

    def count(wildcards: Any, input: Any) -> int:
        return min(max(int(cpu_seconds(Sizes(wildcards, input)) / 60), 1), most)

    return count


def _request(estimate: Estimate, factor: float, base: float) -> Callable[..., int]:
    """Return a function that doubles the request at each retry. Snakemake passes its arguments by name."""

    def amount(wildcards: Any, input: Any, threads: int, attempt: int) -> int:
        need = estimate(Sizes(wildcards, input, threads)) if callable(estimate) else estimate
        return math.ceil(base + factor * need) * 2 ** (attempt - 1)

    return amount
