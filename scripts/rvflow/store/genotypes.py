"""The variant-major sparse genotype store. docs/outputs.md gives its layout.

Calls pass in and out as CSR arrays of variants x samples. An entry is an ALT count of 1 or 2, or
MISSING; no entry is a reference call.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from rvflow.errors import InputError
from rvflow.files import reading
from rvflow.parallel import RunningTotals, in_parallel
from rvflow.store.chunks import Stretch, Vector, VectorWriter
from rvflow.store.versions import create_hdf5, open_hdf5

KIND = "genotype store"
MISSING = 3
MAX_SAMPLES = 10_000_000
CALLS_PER_BLOCK = 4_000_000
CODE_BITS = 2
LAYERS = "alt", "missing"
COUNTS = "alt_count", "n_missing"
TEXT_ROWS = 100_000
Item = TypeVar("Item")
Remark = TypeVar("Remark")


class Layers(NamedTuple):
    """Calls as they are stored: the ALT counts apart from the missing calls."""

    alt: sparse.csr_array
    missing: sparse.csr_array

    @classmethod
    def of(cls, calls: sparse.csr_array) -> Self:
        is_missing = calls.data == MISSING
        n_missing, sizes = _row_sums(is_missing, calls.indptr), np.diff(calls.indptr)
        return cls(
            *(
                _as_calls(calls.data[chosen], calls.indices[chosen], own, calls.shape[1])
                for chosen, own in ((~is_missing, sizes - n_missing), (is_missing, n_missing))
            )
        )

    def carried(self) -> tuple[np.ndarray, "Layers"]:
        """Which variants someone carries, and their calls."""
        carried = np.diff(self.alt.indptr) > 0
        return carried, self if carried.all() else Layers(*(own[carried] for own in self))


def _as_calls(
    codes: np.ndarray, samples: np.ndarray, sizes: Any, n_samples: int
) -> sparse.csr_array:
    offsets = np.zeros(len(sizes) + 1, sparse.get_index_dtype(maxval=len(samples)))
    np.cumsum(sizes, out=offsets[1:])
    return sparse.csr_array((codes, samples, offsets), shape=(len(sizes), n_samples))


def stack_calls(rows: Sequence[tuple[np.ndarray, np.ndarray]], n_samples: int) -> sparse.csr_array:
    """Calls from each variant's (samples, codes)."""
    samples = np.concatenate([np.empty(0, np.int32), *(row[0] for row in rows)], dtype=np.int32)
    codes = np.concatenate([np.empty(0, np.int8), *(row[1] for row in rows)], dtype=np.int8)
    return _as_calls(codes, samples, np.array([len(row[0]) for row in rows], int), n_samples)


def split_by_size(sizes: np.ndarray, limit: int = CALLS_PER_BLOCK) -> list[slice]:
    """Consecutive runs whose sizes add up to about `limit`."""
    run = (np.cumsum(sizes) - sizes) // limit
    edges = [*np.flatnonzero(np.diff(run, prepend=-1)), len(sizes)]
    return [slice(start, stop) for start, stop in pairwise(edges)]


def _row_sums(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    sums, filled = np.zeros(len(offsets) - 1, np.int32), np.diff(offsets) > 0
    sums[filled] = np.add.reduceat(values, offsets[:-1][filled], dtype=np.int32)
    return sums


def _to_words(calls: sparse.csr_array) -> np.ndarray:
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
    """It overwrites `words`."""
    codes, gaps = words.astype(np.int8), words.view(np.int32)
    codes &= 2**CODE_BITS - 1
    gaps >>= CODE_BITS
    # A variant's first gap steps back from the last sample of the one before.
    firsts = (np.cumsum(sizes) - sizes)[sizes > 0]
    gaps[firsts[1:]] -= np.add.reduceat(gaps, firsts, dtype=np.int32)[:-1]
    return _as_calls(codes, np.cumsum(gaps, dtype=np.int32, out=gaps), sizes, n_samples)


class _Packed(NamedTuple):
    words: Stretch
    ends: np.ndarray
    counts: np.ndarray


def _packed(layers: Layers, starts: Sequence[int]) -> list[_Packed]:
    """Each layer as the file takes it, after `starts` calls."""
    counts = _row_sums(layers.alt.data, layers.alt.indptr), np.diff(layers.missing.indptr)
    return [
        _Packed(Stretch.of(_to_words(calls), start), calls.indptr[1:] + np.int64(start), own)
        for calls, start, own in zip(layers, starts, counts, strict=True)
    ]


def _read_column(dataset: h5py.Dataset) -> Any:
    if not dataset.attrs.get("text"):
        return dataset[:]
    lines = pc.split_pattern(pa.array([dataset[:].tobytes()], pa.large_string()), "\n")
    return pd.array(lines.flatten()[:-1], dtype="str")


class StoreWriter:
    """Takes calls a block at a time, then the table that describes their variants."""

    def __init__(self, file: h5py.File, samples: Sequence[str]) -> None:
        self._file = file
        self._vectors: dict[str, VectorWriter] = {}
        self._n_described = 0
        file.attrs["n_samples"] = len(samples)
        self._extend_column("samples", pd.Series(samples, dtype="str"))
        for layer, count in zip(LAYERS, COUNTS, strict=True):
            self._extend(f"{layer}/calls", np.empty(0, np.uint32))
            self._extend(f"{layer}/offsets", np.zeros(1, np.int64))
            self._extend(f"variants/{count}", np.empty(0, np.int32))

    def append(self, calls: sparse.csr_array | Layers) -> None:
        layers = calls if isinstance(calls, Layers) else Layers.of(calls)
        self._add(_packed(layers, self._n_calls()))

    def append_each(
        self,
        read: Callable[[Item], tuple[Remark, Layers]],
        items: Sequence[Item],
        n_workers: int = 1,
    ) -> Iterator[Remark]:
        """Forked workers read and pack the items' calls. Yields the rest of what `read` gives."""
        places = RunningTotals(self._n_calls())

        def packed(number: int) -> tuple[Remark, list[_Packed]]:
            sizes = [0] * len(LAYERS)
            try:
                remark, layers = read(items[number])
                sizes = [own.nnz for own in layers]
            finally:
                starts = places.add(number, sizes)
            return remark, _packed(layers, starts)

        for remark, layers in in_parallel(packed, range(len(items)), n_workers):
            self._add(layers)
            yield remark

    def append_carried(self, calls: sparse.csr_array) -> np.ndarray:
        """Append only the variants that someone carries, and say which those are."""
        carried, layers = Layers.of(calls).carried()
        self.append(layers)
        return carried

    def describe(self, variants: pd.DataFrame, **counts: int) -> None:
        """The variants appended since it was last called."""
        self._file.attrs.update(counts)
        self._n_described += len(variants)
        if self._n_described != self._vectors["variants/alt_count"].size:
            raise ValueError("The variant table needs one row per appended variant")
        for name, values in variants.items():
            self._extend_column(f"variants/{name}", values)

    def finish(self) -> None:
        for vector in self._vectors.values():
            vector.finish()

    def _n_calls(self) -> list[int]:
        return [self._vectors[f"{layer}/calls"].size for layer in LAYERS]

    def _add(self, layers: list[_Packed]) -> None:
        for layer, count, own in zip(LAYERS, COUNTS, layers, strict=True):
            self._extend(f"{layer}/offsets", own.ends)
            self._vectors[f"{layer}/calls"].add(own.words)
            self._extend(f"variants/{count}", own.counts)

    def _extend(self, name: str, values: np.ndarray) -> None:
        if name not in self._vectors:
            self._vectors[name] = VectorWriter(self._file, name, values.dtype)
        self._vectors[name].extend(values)

    def _extend_column(self, name: str, values: pd.Series) -> None:
        if pd.api.types.is_numeric_dtype(values):
            self._extend(name, values.to_numpy())
            return
        # HDF5 does not compress variable-length strings, which would outweigh the calls.
        for start in range(0, len(values) + 1, TEXT_ROWS):
            text = "\n".join([*values.iloc[start : start + TEXT_ROWS].tolist(), ""])
            self._extend(name, np.frombuffer(text.encode(), np.uint8))
        self._file[name].attrs["text"] = True


@contextmanager
def create_store(path: Path, samples: Sequence[str]) -> Iterator[StoreWriter]:
    if len(samples) > MAX_SAMPLES:
        raise InputError(
            f"The genotypes hold {len(samples):,} samples, and the limit is {MAX_SAMPLES:,}. "
            "Split the cohort."
        )
    with create_hdf5(path, KIND) as file:
        writer = StoreWriter(file, samples)
        yield writer
        writer.finish()


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = open_hdf5(path, KIND)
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
        with reading(self.path):
            return pd.Index(_read_column(self._file["samples"]))

    def variants(self, columns: Sequence[str] | None = None) -> pd.DataFrame:
        with reading(self.path):
            group = self._file["variants"]
            return pd.DataFrame({name: _read_column(group[name]) for name in columns or group})

    def read(self, variants: np.ndarray, with_missing: bool = True) -> sparse.csr_array:
        """Calls of the given rows, which must ascend."""
        calls = self.read_layer("alt", variants)
        missing = self.read_layer("missing", variants) if with_missing else None
        return calls + missing if missing is not None and missing.nnz else calls

    def read_layers(self, variants: np.ndarray) -> Layers:
        return Layers(*(self.read_layer(layer, variants) for layer in LAYERS))

    def read_layer(self, layer: str, variants: np.ndarray) -> sparse.csr_array:
        offsets, calls = self._vectors[layer]
        if (np.diff(variants) < 0).any():
            raise ValueError("The variants' rows must ascend")
        span = variants[:1], variants[-1:] + 2
        with reading(self.path):
            edges, rows = offsets.stretches(*span), variants - variants[:1]
            starts, stops = edges[rows], edges[rows + 1]
            return _from_words(calls.stretches(starts, stops), stops - starts, self.n_samples)

    def read_minor(
        self, variants: np.ndarray, ref_is_minor: np.ndarray, with_missing: bool = True
    ) -> sparse.csr_array:
        """Like `read`, but counting REF alleles where those are the minor ones."""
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
        """All calls, in blocks of bounded size."""
        for rows in self.block_rows():
            yield rows, self.read(np.arange(rows.start, rows.stop), with_missing)

    def block_rows(self) -> list[slice]:
        with reading(self.path):
            counts = [self._file[f"variants/{name}"][:] for name in COUNTS]
        return split_by_size(np.add(*counts), CALLS_PER_BLOCK)
