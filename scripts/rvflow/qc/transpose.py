"""Turning calls from sample order to variant order, or back, through files on disk."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rvflow.runtime.progress import progress
from rvflow.store.genotypes import split_by_size

CALL = np.dtype([("variant", np.int32), ("sample", np.int32), ("count", np.int8)])
CALLS_IN_MEMORY = 16_000_000


def pack_calls(variants: np.ndarray, samples: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Combine three arrays, each with a value per call, into one array of type CALL."""
    return np.rec.fromarrays([variants, samples, counts], dtype=CALL)


def count_by(key: str, n_keys: int, batches: Iterator[np.ndarray]) -> np.ndarray:
    """Count the calls of each variant or of each sample, as `key` says."""
    sizes = np.zeros(n_keys, np.int64)
    for calls in progress(batches, "batches counted"):
        sizes += np.bincount(calls[key], minlength=n_keys)
    return sizes


def regroup_by(
    key: str, sizes: np.ndarray, batches: Iterator[np.ndarray], scratch: Path
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield runs of consecutive variants or samples, as `key` says, each with all of its calls.

    `sizes` is the most calls that each can have, and decides the runs. The calls wait in a
    temporary folder inside `scratch`.
    """
    runs = split_by_size(sizes, CALLS_IN_MEMORY)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=scratch) as spill:
        for calls in progress(batches, "batches sorted"):
            calls = calls[np.argsort(calls[key], kind="stable")]
            pieces = np.split(calls, np.searchsorted(calls[key], [run.stop for run in runs[:-1]]))
            for number, piece in enumerate(pieces):
                with Path(spill, str(number)).open("ab") as file:
                    piece.tofile(file)
        for number, run in enumerate(progress(runs, "batches written")):
            yield run, np.fromfile(Path(spill, str(number)), CALL)
