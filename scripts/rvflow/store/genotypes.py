"""The variant-major sparse genotype store. docs/outputs.md gives its layout.

Calls pass in and out as CSR arrays of variants x samples. An entry is an ALT count of 1 or 2, or
MISSING; no entry is a reference call.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from rvflow.store.chunks import Vector
from rvflow.store.versions import open_hdf5, reading_hdf5

KIND = "genotype store"
MISSING = 3
CALLS_PER_BLOCK = 4_000_000
CODE_BITS = 2
LAYERS = "alt", "missing"
COUNTS = "alt_count", "n_missing"


class Layers(NamedTuple):
    """Calls as they are stored: the ALT counts apart from the missing calls."""

    alt: sparse.csr_array
    missing: sparse.csr_array

    @classmethod
    def of(cls, calls: sparse.csr_array) -> Self:
        """Split calls into ALT counts and missing calls, each as variants x samples."""
        is_missing = calls.data == MISSING
        n_missing, sizes = row_sums(is_missing, calls.indptr), np.diff(calls.indptr)
        return cls(
            *(
                _as_calls(calls.data[chosen], calls.indices[chosen], n, calls.shape[1])
                for chosen, n in ((~is_missing, sizes - n_missing), (is_missing, n_missing))
            )
        )

    def carried(self) -> tuple[np.ndarray, "Layers"]:
        """Return which variants someone carries, as a flag each, and the calls of those."""
        carried = np.diff(self.alt.indptr) > 0
        return carried, self if carried.all() else Layers(*(layer[carried] for layer in self))


def _as_calls(
    codes: np.ndarray, samples: np.ndarray, sizes: Any, n_samples: int
) -> sparse.csr_array:
    offsets = np.zeros(len(sizes) + 1, sparse.get_index_dtype(maxval=len(samples)))
    np.cumsum(sizes, out=offsets[1:])
    return sparse.csr_array((codes, samples, offsets), shape=(len(sizes), n_samples))


def stack_calls(rows: Sequence[tuple[np.ndarray, np.ndarray]], n_samples: int) -> sparse.csr_array:
    """Build calls of variants x samples from each variant's sample numbers and their codes."""
    samples = np.concatenate([np.empty(0, np.int32), *(row[0] for row in rows)], dtype=np.int32)
    codes = np.concatenate([np.empty(0, np.int8), *(row[1] for row in rows)], dtype=np.int8)
    return _as_calls(codes, samples, np.array([len(row[0]) for row in rows], int), n_samples)


def split_by_size(sizes: np.ndarray, limit: int = CALLS_PER_BLOCK) -> list[slice]:
    """Split the positions of `sizes` into consecutive runs that each add up to about `limit`."""
    run = (np.cumsum(sizes) - sizes) // limit
    edges = [*np.flatnonzero(np.diff(run, prepend=-1)), len(sizes)]
    return [slice(start, stop) for start, stop in pairwise(edges)]


def row_sums(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Sum `values` within each row, where row i runs from `offsets[i]` up to `offsets[i + 1]`."""
    sums, filled = np.zeros(len(offsets) - 1, np.int32), np.diff(offsets) > 0
    sums[filled] = np.add.reduceat(values, offsets[:-1][filled], dtype=np.int32)
    return sums


def to_words(calls: sparse.csr_array) -> np.ndarray:
    """Encode each call as 4 times the gap from its variant's previous sample, plus its code."""
    words, sizes = calls.indices.astype(np.int32), np.diff(calls.indptr)
    words <<= CODE_BITS
    words |= calls.data
    if not calls.has_sorted_indices:  # NumPy sorts several times faster than SciPy
        keys = np.repeat(np.arange(len(sizes)) << 32, sizes)
        keys |= words
        keys.sort()
        words = keys.astype(np.int32)
    firsts = calls.indptr[:-1][sizes > 0]
    first_words = words[firsts]
    words[1:] -= words[:-1] & -(2**CODE_BITS)
    words[firsts] = first_words
    return words


def _from_words(words: np.ndarray, sizes: np.ndarray, n_samples: int) -> sparse.csr_array:
    """Decode what `to_words` made, given each variant's number of calls. Overwrites `words`."""
    codes, gaps = words.astype(np.int8), words.view(np.int32)
    codes &= 2**CODE_BITS - 1
    gaps >>= CODE_BITS
    # A variant's first gap steps back from the last sample of the one before.
    firsts = (np.cumsum(sizes) - sizes)[sizes > 0]
    gaps[firsts[1:]] -= np.add.reduceat(gaps, firsts, dtype=np.int32)[:-1]
    return _as_calls(codes, np.cumsum(gaps, dtype=np.int32, out=gaps), sizes, n_samples)


def _read_column(dataset: h5py.Dataset) -> Any:
    if not dataset.attrs.get("text"):
        return dataset[:]
    lines = pc.split_pattern(pa.array([dataset[:].tobytes()], pa.large_string()), "\n")
    return pd.array(lines.flatten()[:-1], dtype="str")


class Store:
    """An open genotype store. A variant is addressed by its row, and a sample by its column."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = open_hdf5(path, KIND)
        with reading_hdf5(path):
            self.attributes = dict(self._file.attrs)
            self.n_samples = int(self.attributes["n_samples"])
            self._vectors = {
                layer: [Vector(self._file[f"{layer}/{name}"]) for name in ("offsets", "calls")]
                for layer in LAYERS
            }
            self.n_variants = len(self._file["variants/alt_count"])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    @cached_property
    def samples(self) -> pd.Index:
        """The sample IDs, in the order of the calls' columns."""
        with reading_hdf5(self.path):
            return pd.Index(_read_column(self._file["samples"]))

    def variants(self, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """Read the table of variants, with all its columns or only those named."""
        with reading_hdf5(self.path):
            group = self._file["variants"]
            return pd.DataFrame({name: _read_column(group[name]) for name in columns or group})

    def read(self, variants: np.ndarray, with_missing: bool = True) -> sparse.csr_array:
        """Read the calls of these rows, which must ascend, as variants x samples.

        Without `with_missing`, a missing call reads as a reference call.
        """
        calls = self.read_layer("alt", variants)
        missing = self.read_layer("missing", variants) if with_missing else None
        return calls + missing if missing is not None and missing.nnz else calls

    def read_layers(self, variants: np.ndarray) -> Layers:
        """Read the calls of these rows, with the ALT counts apart from the missing calls."""
        return Layers(*(self.read_layer(layer, variants) for layer in LAYERS))

    def read_layer(self, layer: str, variants: np.ndarray) -> sparse.csr_array:
        """Read one of LAYERS for these rows, which must ascend, as variants x samples."""
        offsets, calls = self._vectors[layer]
        if (np.diff(variants) < 0).any():
            raise ValueError("The variants' rows must ascend")
        span = variants[:1], variants[-1:] + 2
        with reading_hdf5(self.path):
            edges, rows = offsets.stretches(*span), variants - variants[:1]
            starts, stops = edges[rows], edges[rows + 1]
            return _from_words(calls.stretches(starts, stops), stops - starts, self.n_samples)

    def read_minor(
        self, variants: np.ndarray, ref_is_minor: np.ndarray, with_missing: bool = True
    ) -> sparse.csr_array:
        """Read calls as `read` does, but count REF alleles where `ref_is_minor`."""
        calls = self.read(variants[~ref_is_minor], with_missing)
        if not ref_is_minor.any():
            return calls
        rows = [(calls.indices[a:b], calls.data[a:b]) for a, b in pairwise(calls.indptr)]
        flipped = np.array([2, 1, 0, MISSING if with_missing else 0], np.int8)
        for row in np.flatnonzero(ref_is_minor):
            codes = flipped.take(self.read(variants[row : row + 1]).toarray()[0])
            people = np.flatnonzero(codes > 0)
            rows.insert(row, (people, codes[people]))
        return stack_calls(rows, self.n_samples)

    def blocks(self, with_missing: bool = True) -> Iterator[tuple[slice, sparse.csr_array]]:
        """Yield the rows and the calls of each block of `block_rows`."""
        for rows in self.block_rows():
            yield rows, self.read(np.arange(rows.start, rows.stop), with_missing)

    def block_rows(self) -> list[slice]:
        """Split the variants into consecutive blocks of about CALLS_PER_BLOCK stored calls."""
        with reading_hdf5(self.path):
            counts = [self._file[f"variants/{name}"][:] for name in COUNTS]
        return split_by_size(np.add(*counts), CALLS_PER_BLOCK)
