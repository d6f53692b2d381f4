"""Dosages of the variants that hits are conditioned on, for the store's samples."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from rvflow.store.versions import create_hdf5, open_hdf5, reading_hdf5

KIND = "condition dosages"


def save_dosages(
    path: Path, names: Sequence[str], has_person: np.ndarray, by_variant: Iterable[np.ndarray]
) -> None:
    """Write each named variant's dosages, one variant at a time since there may be thousands.

    `has_person` says which of the store's samples the genotypes cover.
    """
    with create_hdf5(path, KIND) as file:
        file["has_person"], group = has_person, file.create_group("variants")
        for name, values in zip(names, by_variant, strict=True):
            options = {"compression": 1, "shuffle": True, "fletcher32": True}
            group.create_dataset(name, data=values, dtype=np.float32, **options)


def load_dosages(path: Path, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return which samples are genotyped, and their dosages of the named variants.

    The dosages are samples x variants, with NaN for a missing call.
    """
    with open_hdf5(path, KIND) as file, reading_hdf5(path):
        return file["has_person"][()], np.array([file["variants"][n][()] for n in names]).T
