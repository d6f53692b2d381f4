"""From annotations to the network's inputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

# In SDs. A zero row much farther from the variants than this would swamp them in the maximum.
FARTHEST_ZERO = 5


@dataclass(frozen=True)
class InputScaling:
    """How annotations are filled in, clipped and scaled. It is kept with the model.

    Each array but `flagged` has a value for each of `names`.
    """

    names: list[str]
    mean: np.ndarray  # stands in for a missing value
    low: np.ndarray
    high: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    flagged: np.ndarray  # annotations whose absence is an input of its own

    @classmethod
    def raw(cls, names: list[str], fills: Sequence[float]) -> Self:
        """Return the paper's scaling: values enter unchanged, and `fills` replace missing ones."""
        unbounded, zeros = np.full(len(names), np.inf), np.zeros(len(names))
        return cls(
            names, np.array(fills, float), -unbounded, unbounded, zeros, zeros + 1, np.empty(0, int)
        )

    def within(self, name: str, low: float, high: float) -> Self:
        """Return a copy that clips the named annotation to this range."""
        is_it = np.array(self.names) == name
        return replace(
            self, low=np.where(is_it, low, self.low), high=np.where(is_it, high, self.high)
        )

    @classmethod
    def fit(cls, names: list[str], annotations: np.ndarray) -> Self:
        """Fit a scaling to the training variants' annotations: variants x names, NaN if unknown."""
        known = np.ma.masked_invalid(annotations.astype(np.float64))
        mean, sd = known.mean(axis=0).filled(0.0), known.std(axis=0).filled(0.0)
        # Scaling a rare 0/1 indicator would turn its few variants into outliers.
        is_indicator = ((known == 0) | (known == 1)).all(axis=0).filled(True)
        scaled = ~is_indicator & (sd > 0)
        missing = np.isnan(annotations)
        partly = np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0))
        # Scores such as SIFT and PolyPhen are missing together, and one flag serves both.
        patterns = {missing[:, column].tobytes(): column for column in partly}
        return cls(
            names=names,
            mean=mean,
            low=known.min(axis=0).filled(0.0),
            high=known.max(axis=0).filled(0.0),
            centre=np.where(scaled, mean, 0.0),
            scale=np.where(scaled, sd, 1.0),
            flagged=np.array(sorted(patterns.values()), np.int64),
        )

    @property
    def n_inputs(self) -> int:
        return len(self.names) + len(self.flagged)

    def transform(self, annotations: np.ndarray) -> np.ndarray:
        """Turn annotations, as variants x names, into the network's inputs x (1 + variants).

        Column 0 is the all-zero annotation row, which belongs to every set.
        """
        missing = np.isnan(annotations)
        values = np.where(missing, self.mean, np.clip(annotations, self.low, self.high))
        inputs = np.zeros((self.n_inputs, 1 + len(values)), np.float32)
        inputs[: len(self.names), 0] = np.clip(
            -self.centre / self.scale, -FARTHEST_ZERO, FARTHEST_ZERO
        )
        inputs[: len(self.names), 1:] = ((values - self.centre) / self.scale).T
        inputs[len(self.names) :, 1:] = missing[:, self.flagged].T
        return inputs
