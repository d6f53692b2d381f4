"""Computes Condel (Gonzalez-Perez and Lopez-Bigas 2011) as version 2 of its VEP plugin does."""

from functools import cache
from pathlib import Path

import numpy as np

from rvflow.formats.tables.reader import read_headerless
from rvflow.runtime.errors import InputError

SIFT_CUTOFF, POLYPHEN_CUTOFF = 0.15, 0.28


class Condel:
    """Condel's weights, from a folder with the plugin's sift.data and polyphen.data."""

    def __init__(self, folder: Path) -> None:
        self._sift, self._polyphen = (
            _tail_fractions(folder / f"{name}.data") for name in ("sift", "polyphen")
        )

    def scores(self, sift: np.ndarray, polyphen: np.ndarray) -> np.ndarray:
        """Return a score for each pair of SIFT and PolyPhen scores, or NaN if either is missing."""
        scores, known = np.full(len(sift), np.nan), ~np.isnan(sift + polyphen)
        scores[known] = list(
            map(cache(self._score), sift[known].tolist(), polyphen[known].tolist())
        )
        return scores

    def _score(self, sift: float, polyphen: float) -> float:
        """Score one pair. At ties, Python's `round` agrees with the plugin and NumPy's does not."""
        sift, polyphen = round(sift, 3), round(polyphen, 3)
        # The plugin takes a score that its table lacks to have a tail fraction of 0.
        of_sift = self._sift.get(sift, (0, 0))[sift <= SIFT_CUTOFF]
        of_polyphen = self._polyphen.get(polyphen, (0, 0))[polyphen >= POLYPHEN_CUTOFF]
        return round(
            (round((1 - sift) * (1 - of_sift), 3) + round(polyphen * (1 - of_polyphen), 3)) / 2, 3
        )


def _tail_fractions(path: Path) -> dict[float, tuple[float, float]]:
    """Read, for each score, the fractions of harmful and of neutral variants in its tail."""
    try:
        rows = read_headerless(path, 3).to_numpy().tolist()
        return {float(score): (float(harmful), float(neutral)) for score, harmful, neutral in rows}
    except ValueError as error:
        raise InputError(
            f"{path} is not a table of Condel's ({error}). Download it again."
        ) from None
