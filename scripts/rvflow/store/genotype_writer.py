"""Writing a genotype store."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from rvflow.formats.sample_limit import MAX_SAMPLES
from rvflow.runtime.errors import InputError
from rvflow.store.chunks import VectorWriter
from rvflow.store.genotypes import COUNTS, KIND, LAYERS, Layers, row_sums, to_words
from rvflow.store.versions import create_hdf5

TEXT_ROWS = 100_000


class StoreWriter:
    """A new store, which takes the calls of some variants and then the table of those variants."""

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
        """Append the calls of further variants, given as variants x samples."""
        layers = calls if isinstance(calls, Layers) else Layers.of(calls)
        counts = row_sums(layers.alt.data, layers.alt.indptr), np.diff(layers.missing.indptr)
        for name, layer, count_name, count in zip(LAYERS, layers, COUNTS, counts, strict=True):
            n_before = np.int64(self._vectors[f"{name}/calls"].size)
            self._extend(f"{name}/offsets", layer.indptr[1:] + n_before)
            self._extend(f"{name}/calls", to_words(layer))
            self._extend(f"variants/{count_name}", count)

    def append_carried(self, calls: sparse.csr_array | Layers) -> np.ndarray:
        """Append only the variants that someone carries, and say which those are."""
        carried, layers = (calls if isinstance(calls, Layers) else Layers.of(calls)).carried()
        self.append(layers)
        return carried

    def describe(self, variants: pd.DataFrame, **counts: int) -> None:
        """Append a table with a row for each variant added since the last such table.

        `counts` become attributes of the file.
        """
        self._file.attrs.update(counts)
        self._n_described += len(variants)
        if self._n_described != self._vectors["variants/alt_count"].size:
            raise ValueError("The variant table needs one row per appended variant")
        for name, values in variants.items():
            self._extend_column(f"variants/{name}", values)

    def finish(self) -> None:
        """Write what is still held in memory."""
        for vector in self._vectors.values():
            vector.finish()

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
    """Yield the writer of a new store, which appears at `path` only once it is complete."""
    if len(samples) > MAX_SAMPLES:
        raise InputError(
            f"The genotypes hold {len(samples):,} samples, and the limit is {MAX_SAMPLES:,}. "
            "Split the cohort."
        )
    with create_hdf5(path, KIND) as file:
        writer = StoreWriter(file, samples)
        yield writer
        writer.finish()
