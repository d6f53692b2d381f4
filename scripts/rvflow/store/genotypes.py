"""The variant-major sparse genotype store. docs/outputs.md gives its layout.

Calls pass in and out as CSR arrays of variants x samples. An entry is an ALT count of 1 or 2, or
MISSING; no entry is a reference call.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from rvflow.errors import InputError
from rvflow.files import reading
from rvflow.store.versions import create_hdf5, open_hdf5

KIND = "genotype store"
MISSING = 3
MAX_SAMPLES = 10_000_000
CALLS_PER_BLOCK = 4_000_000
CHUNK = 32_768
CODE_BITS = 2
COMPRESSED: dict[str, Any] = {
    "chunks": (CHUNK,),
    "maxshape": (None,),
    "shuffle": True,
    "compression": "gzip",
    "compression_opts": 1,
}


def stack_calls(rows: Sequence[tuple[np.ndarray, np.ndarray]], n_samples: int) -> sparse.csr_array:
    """Calls from each variant's (samples, codes)."""
    offsets = np.cumsum([0, *(len(samples) for samples, _ in rows)])
    samples = np.concatenate([np.empty(0, np.int32), *(row[0] for row in rows)])
    codes = np.concatenate([np.empty(0, np.int8), *(row[1] for row in rows)], dtype=np.int8)
    return sparse.csr_array((codes, samples, offsets), shape=(len(rows), n_samples))


def split_by_size(sizes: np.ndarray, limit: int = CALLS_PER_BLOCK) -> list[slice]:
    """Consecutive runs whose sizes add up to about `limit`."""
    run = (np.cumsum(sizes) - sizes) // limit
    edges = [*np.flatnonzero(np.diff(run, prepend=-1)), len(sizes)]
    return [slice(start, stop) for start, stop in pairwise(edges)]


def _row_sums(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return np.diff(np.concatenate([[0], np.cumsum(values, dtype=np.int64)])[offsets])


def _extend(dataset: h5py.Dataset, values: np.ndarray) -> None:
    start = len(dataset)
    dataset.resize((start + len(values),))
    dataset[start:] = values


def _write_column(group: h5py.Group, name: str, values: pd.Series) -> None:
    if pd.api.types.is_numeric_dtype(values):
        group.create_dataset(name, data=values.to_numpy(), **COMPRESSED)
    else:
        # HDF5 does not compress variable-length strings, which would outweigh the calls.
        runs = (values.iloc[start : start + CHUNK] for start in range(0, len(values), CHUNK))
        text = "".join("\n".join([*run.tolist(), ""]) for run in runs).encode()
        group.create_dataset(name, data=np.frombuffer(text, np.uint8), **COMPRESSED)
        group[name].attrs["text"] = True


def _read_column(dataset: h5py.Dataset) -> Any:
    if not dataset.attrs.get("text"):
        return dataset[:]
    lines = pc.split_pattern(pa.array([dataset[:].tobytes()], pa.large_string()), "\n")
    return pd.array(lines.flatten()[:-1], dtype="str")


class StoreWriter:
    """Takes calls a block at a time, then the table that describes their variants."""

    def __init__(self, file: h5py.File, samples: Sequence[str]) -> None:
        self._file = file
        file.attrs["n_samples"] = len(samples)
        _write_column(file, "samples", pd.Series(samples, dtype="str"))
        for layer in ("alt", "missing"):
            file.create_dataset(f"{layer}/calls", (0,), np.uint32, **COMPRESSED)
            file.create_dataset(f"{layer}/offsets", data=np.zeros(1, np.int64), **COMPRESSED)
        for count in ("alt_count", "n_missing"):
            file.create_dataset(f"variants/{count}", (0,), np.int32, **COMPRESSED)

    def append(self, calls: sparse.csr_array) -> None:
        calls.sort_indices()
        missing = calls.data == MISSING
        for layer, chosen in (("alt", ~missing), ("missing", missing)):
            sizes = _row_sums(chosen, calls.indptr)
            samples = calls.indices[chosen].astype(np.int64)
            gaps = np.diff(samples, prepend=0)
            firsts = (np.cumsum(sizes) - sizes)[sizes > 0]
            gaps[firsts] = samples[firsts]
            stored = self._file[f"{layer}/calls"]
            _extend(self._file[f"{layer}/offsets"], len(stored) + np.cumsum(sizes))
            _extend(stored, (gaps << CODE_BITS | calls.data[chosen]).astype(np.uint32))
        _extend(self._file["variants/alt_count"], _row_sums(calls.data * ~missing, calls.indptr))
        _extend(self._file["variants/n_missing"], _row_sums(missing, calls.indptr))

    def append_carried(self, calls: sparse.csr_array) -> np.ndarray:
        """Append only the variants that someone carries, and say which those are."""
        carried = _row_sums(calls.data != MISSING, calls.indptr) > 0
        self.append(calls if carried.all() else calls[carried])
        return carried

    def describe(self, variants: pd.DataFrame, **counts: int) -> None:
        self._file.attrs.update(counts)
        if len(variants) != len(self._file["variants/alt_count"]):
            raise ValueError("The variant table needs one row per appended variant")
        for name, values in variants.items():
            _write_column(self._file["variants"], name, values)


@contextmanager
def create_store(path: Path, samples: Sequence[str]) -> Iterator[StoreWriter]:
    if len(samples) > MAX_SAMPLES:
        raise InputError(
            f"The genotypes hold {len(samples):,} samples, and the limit is {MAX_SAMPLES:,}. "
            "Split the cohort."
        )
    with create_hdf5(path, KIND) as file:
        yield StoreWriter(file, samples)


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = open_hdf5(path, KIND)
        self.attributes = dict(self._file.attrs)
        self.n_samples = int(self.attributes["n_samples"])
        # A dataset keeps its chunk cache only while it stays open.
        self._datasets = {
            f"{group}/{name}": dataset
            for group in ("alt", "missing", "variants")
            for name, dataset in self._file[group].items()
        }
        self.n_variants = len(self._datasets["variants/alt_count"])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    @cached_property
    def samples(self) -> pd.Index:
        with reading(self.path):
            return pd.Index(_read_column(self._file["samples"]))

    def variants(self) -> pd.DataFrame:
        with reading(self.path):
            group = self._file["variants"]
            return pd.DataFrame({name: _read_column(group[name]) for name in group})

    def read(self, variants: np.ndarray, with_missing: bool = True) -> sparse.csr_array:
        """Calls of the given rows, which must ascend."""
        calls = self._read_layer("alt", variants)
        return calls + self._read_layer("missing", variants) if with_missing else calls

    def read_minor(
        self, variants: np.ndarray, ref_is_minor: np.ndarray, with_missing: bool = True
    ) -> sparse.csr_array:
        """Like `read`, but counting REF alleles where those are the minor ones."""
        calls = self.read(variants, with_missing)
        if not ref_is_minor.any():
            return calls
        rows = [(calls.indices[a:b], calls.data[a:b]) for a, b in pairwise(calls.indptr)]
        flipped = np.array([2, 1, 0, MISSING if with_missing else 0], np.int8)
        for row in np.flatnonzero(ref_is_minor):
            codes = flipped[self.read(variants[row : row + 1]).toarray()[0]]
            rows[row] = np.flatnonzero(codes), codes[codes > 0]
        return stack_calls(rows, self.n_samples)

    def blocks(self, with_missing: bool = True) -> Iterator[tuple[slice, sparse.csr_array]]:
        """All calls, in blocks of bounded size."""
        for rows in self.block_rows():
            yield rows, self.read(np.arange(rows.start, rows.stop), with_missing)

    def block_rows(self) -> list[slice]:
        with reading(self.path):
            counts = [self._datasets[f"variants/{name}"][:] for name in ("alt_count", "n_missing")]
        return split_by_size(np.add(*counts), CALLS_PER_BLOCK)

    def _take(self, name: str, rows: np.ndarray) -> np.ndarray:
        if rows.size == 0:
            return np.zeros(rows.shape, np.int64)
        first = rows.min()
        with reading(self.path):
            return self._datasets[name][first : rows.max() + 1][rows - first]

    def _read_layer(self, layer: str, variants: np.ndarray) -> sparse.csr_array:
        starts, stops = self._take(f"{layer}/offsets", np.stack([variants, variants + 1]))
        sizes = stops - starts
        offsets = np.concatenate([[0], np.cumsum(sizes)])
        places = np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])
        # Reading stops short of long stretches of unwanted calls, such as a common variant's.
        leaps = offsets[1:-1][starts[1:] - stops[:-1] > CHUNK]
        runs = [self._take(f"{layer}/calls", run) for run in np.split(places, leaps)]
        words = np.concatenate(runs, dtype=np.int64)
        running = np.concatenate([[0], np.cumsum(words >> CODE_BITS)])
        samples = running[1:] - np.repeat(running[offsets[:-1]], sizes)
        codes = (words & (2**CODE_BITS - 1)).astype(np.int8)
        return sparse.csr_array((codes, samples, offsets), shape=(len(variants), self.n_samples))
