"""Fits, applies and stores the principal components of DeepSEA's standardised differences."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from rvflow.formats.columns import DEEPSEA
from rvflow.runtime.errors import InputError
from rvflow.store.records import load_record, save_record

KIND = "DeepSEA components"


@dataclass(frozen=True)
class Components:
    """Each track's mean and standard deviation, and the axes fitted to `n_variants` variants."""

    mean: np.ndarray
    sd: np.ndarray
    axes: np.ndarray  # tracks x components
    n_variants: int

    @classmethod
    def fit(cls, batches: Iterable[np.ndarray]) -> Self:
        """Fit the components in one pass over batches of variants x tracks. Skip rows with NaN."""
        n, sums, products = 0, np.zeros(1), np.zeros(1)
        for batch in batches:
            batch = batch[~np.isnan(batch).any(axis=1)].astype(np.float64)
            n, sums, products = n + len(batch), sums + batch.sum(axis=0), products + batch.T @ batch
        if n <= len(DEEPSEA):
            raise InputError(
                f"annotations.deepsea has only {n} variants to fit {len(DEEPSEA)} components on. "
                "Give more, or set `components`."
            )
        mean = sums / n
        covariance = products / n - np.outer(mean, mean)
        sd = np.sqrt(np.diag(covariance).clip(0))
        sd[sd == 0] = 1
        axes = np.linalg.eigh(covariance / np.outer(sd, sd))[1][:, ::-1][:, : len(DEEPSEA)]
        # The sign of an axis is arbitrary. Let its largest loading be positive.
        signs = np.sign(axes[np.abs(axes).argmax(axis=0), range(len(DEEPSEA))])
        return cls(mean, sd, axes * signs, n)

    def project(self, differences: np.ndarray) -> np.ndarray:
        """Turn differences of variants x tracks into scores of variants x components."""
        return (differences - self.mean) / self.sd @ self.axes


def save_components(path: Path, components: Components) -> None:
    """Write components to a file that `annotations.deepsea.components` can name."""
    save_record(path, KIND, components)


def load_components(path: Path) -> Components:
    """Read the components that `save_components` wrote."""
    return load_record(path, KIND, Components)
