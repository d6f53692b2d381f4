"""Whether a quantitative trait's residuals pass for normal, and their distribution if not."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum, minimum

MOST_SKEWNESS, FARTHEST_RESIDUAL = 0.25, 8
RESIDUAL_BINS = 96
STRATUM_EDGES = np.array([0.01, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 0.99])
SMALLEST_STRATUM = 300


class Strata(NamedTuple):
    """Standardised residuals in bins, for people grouped by the spread that covariates predict."""

    of_person: np.ndarray  # each person's stratum
    sizes: np.ndarray  # each stratum's number of people
    means: np.ndarray  # each stratum's mean residual
    offsets: np.ndarray  # of each stratum's bins
    values: np.ndarray  # each bin's mean, less its stratum's
    fractions: np.ndarray  # of its stratum's people that each bin holds


def pass_for_normal(standard: np.ndarray) -> bool:
    """Say whether standardised residuals have the skewness, kurtosis and range of normal ones."""
    n, squares = len(standard), standard * standard
    skewness, kurtosis = squares @ standard / n, squares @ squares / n - 3
    noise = 4 * np.sqrt(6 / n)  # four standard errors of the skewness
    # In a small cohort, the carriers of a few real effects are enough to make the tails heavy.
    most_kurtosis = np.clip(200 / np.sqrt(n), 0.5, 2)
    return bool(
        abs(skewness) <= max(MOST_SKEWNESS, noise)
        and kurtosis <= max(most_kurtosis, 2 * noise)
        and squares.max() <= FARTHEST_RESIDUAL**2
    )


def stratify(standard: np.ndarray, spread: np.ndarray, analysed: np.ndarray) -> Strata:
    """Group people by their predicted `spread`, and bin each group's standardised residuals.

    `standard` and `spread` cover only the people whom `analysed` marks among everyone.
    """
    edges = STRATUM_EDGES[
        np.minimum(STRATUM_EDGES, 1 - STRATUM_EDGES) * len(spread) >= SMALLEST_STRATUM
    ]
    spread = spread.round(9)  # people with the same covariates stay together
    limits = np.quantile(spread, edges, method="lower")
    places = np.searchsorted(limits, spread, "left") + np.searchsorted(limits, spread, "right")
    # Someone on a limit belongs below it, unless so many tie there that they are a stratum.
    is_few = np.bincount(places)[places] < SMALLEST_STRATUM
    _, stratum = np.unique(np.where(is_few, places // 2 * 2, places), return_inverse=True)
    sizes = np.bincount(stratum)
    means = np.bincount(stratum, standard) / sizes
    # The extremes keep bins of their own, or their carriers would lie beyond the distribution's end.
    centred, numbers = standard - means[stratum], np.arange(len(sizes))
    lowest, highest = (edge(centred, stratum, numbers)[stratum] for edge in (minimum, maximum))
    thirds = 3 * stratum + (centred > lowest) + (centred == highest)
    values, counts, owner = in_bins(centred, RESIDUAL_BINS, thirds)
    owner //= 3
    of_person = np.zeros(len(analysed), np.int8)
    of_person[analysed] = stratum
    offsets = np.searchsorted(owner, np.arange(len(sizes) + 1))
    return Strata(of_person, sizes, means, offsets, values, counts / sizes[owner])


def in_bins(
    values: np.ndarray, n_bins: int, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Bin the values within each group, and return each filled bin's mean, size and group.

    Bins widen away from 0, so that an outlier takes up few of them.
    """
    squeezed = np.arcsinh(values / (np.sqrt(np.mean(values**2)) or 1))
    which = ((squeezed - squeezed.min()) * (n_bins - 0.5) / max(np.ptp(squeezed), 1e-6)).astype(int)
    which += n_bins * groups.astype(int)
    counts = np.bincount(which)
    filled = np.flatnonzero(counts)
    return (
        np.bincount(which, values)[filled] / counts[filled],
        1.0 * counts[filled],
        filled // n_bins,
    )
