"""Measures of how well predictions agree with the test people's traits."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from scipy import sparse

from rvflow.association.disclosure import FEWEST_SHARED

# Takes people x resamples of how often each was drawn, and gives a value per resample.
Metric = Callable[[np.ndarray], np.ndarray]
RESAMPLES_PER_BATCH = 25
Z_CUTOFFS = np.arange(0, 4.01, 0.25)
MOST_RANKS = 0.1  # of the test people


def resamples(n_people: int, n_resamples: int, seed: int) -> Iterator[np.ndarray]:
    """Yield how often each person is drawn, in batches of people x resamples.

    The first batch is the sample itself: one column of ones.
    """
    rng = np.random.default_rng(seed)
    yield np.ones((n_people, 1))
    for start in range(0, n_resamples, RESAMPLES_PER_BATCH):
        size = min(RESAMPLES_PER_BATCH, n_resamples - start)
        draws = (rng.integers(0, n_people, n_people) for _ in range(size))
        counts = [np.bincount(drawn, minlength=n_people) for drawn in draws]
        yield np.ascontiguousarray(np.array(counts, float).T)


def r_squared(observed: np.ndarray, predicted: np.ndarray) -> Metric:
    """Return the metric R², which is one less the mean squared error over the variance.

    Both arrays have a value for each person, and `observed` is NaN for people left out.
    """
    known = ~np.isnan(observed)
    centred = observed - observed[known].mean()
    terms = np.where(known, [known, centred, centred**2, (observed - predicted) ** 2], 0)

    def metric(counts: np.ndarray) -> np.ndarray:
        n, total, squares, errors = terms @ counts
        return 1 - ratio(errors, squares - ratio(total**2, n))

    return metric


def average_precision(observed: np.ndarray, predicted: np.ndarray) -> Metric:
    """Return the metric AUPRC, which is the area under the steps of precision against recall.

    `observed` is 1 for a case, 0 for a control and NaN for people left out. Equal predictions make
    one step.
    """
    people = np.flatnonzero(~np.isnan(observed))
    is_case = observed[people] == 1
    # Only the cases' predictions are thresholds at which recall changes.
    thresholds = np.unique(-predicted[people[is_case]])
    step = np.searchsorted(thresholds, -predicted[people])

    def by_step(chosen: np.ndarray) -> sparse.csc_array:
        entries = np.ones(chosen.sum()), (step[chosen], people[chosen])
        return sparse.csc_array(entries, shape=(len(thresholds), len(observed)))

    everyone, cases = by_step(step < len(thresholds)), sparse.csr_array(by_step(is_case))

    def metric(counts: np.ndarray) -> np.ndarray:
        found = cases @ counts
        precision = found.cumsum(axis=0) / np.maximum((everyone @ counts).cumsum(axis=0), 1)
        return ratio((found * precision).sum(axis=0), found.sum(axis=0))

    return metric


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide, giving NaN where the denominator is not positive."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def highest(values: np.ndarray, fraction: float) -> np.ndarray:
    """Mark the highest `fraction` of the values, at least one, and all that tie with the last."""
    return values >= np.sort(values)[-max(round(fraction * len(values)), 1)]


def outliers_by_rank(disagreement: np.ndarray, is_outlier: np.ndarray) -> pd.DataFrame:
    """Count the outliers among the `rank` people on whom two models disagree most, for many ranks.

    Both arrays have a value for each person. People who tie count by their average.
    """
    steps = np.concatenate(
        [np.arange(5, 100, 5), *(np.arange(10, 100, 5) * 10**n for n in range(1, 6))]
    )
    ranks = steps[steps <= max(MOST_RANKS * len(is_outlier), FEWEST_SHARED)]
    _, group, sizes = np.unique(-disagreement, return_inverse=True, return_counts=True)
    found = np.bincount(group, is_outlier).cumsum()
    counts = np.interp(ranks, np.append(0, sizes.cumsum()), np.append(0, found))
    return pd.DataFrame(
        {"rank": ranks, "n_outliers": counts, "n_by_chance": ranks * is_outlier.mean()}
    )


def enrichment_by_cutoff(
    observed: np.ndarray, predicted: np.ndarray, fraction: float
) -> pd.DataFrame:
    """Return a row for each z-score, with the enrichment of extreme predictions beyond it.

    A prediction is extreme if it is in the highest `fraction`. The enrichment is the rate of those
    among the people observed at or above the z-score, over that rate at a z-score of 0.
    """
    z = (observed - observed.mean()) / observed.std()
    beyond = z >= Z_CUTOFFS[:, None]
    n, n_extreme = beyond.sum(axis=1), (beyond & highest(predicted, fraction)).sum(axis=1)
    rates = ratio(n_extreme, n)
    table = pd.DataFrame({"z": Z_CUTOFFS, "n": n, "n_predicted_extreme": n_extreme})
    # Two rows differ by the people between their cutoffs, who must be none or enough to share.
    kept, n_above = np.zeros(len(n), bool), 0
    for row in reversed(range(1, len(n))):
        if n[row] and not {n[row] - n_above, n[0] - n[row]} & set(range(1, FEWEST_SHARED)):
            kept[row], n_above = True, n[row]
    kept[0] = n[0] >= FEWEST_SHARED
    return table.assign(enrichment=ratio(rates, rates[0]))[kept]
