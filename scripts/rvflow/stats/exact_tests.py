"""Exact tests of counts: Hardy-Weinberg equilibrium, and Fisher's."""

from functools import cache, lru_cache
from typing import Any

import numpy as np
from scipy.special import gammaln


def _tail(log_weights: np.ndarray, observed: int, upper_only: bool = False) -> float:
    weights = np.exp(log_weights - log_weights.max())
    as_extreme = log_weights <= log_weights[observed] + 1e-7  # ties survive rounding
    return float(weights[slice(observed, None) if upper_only else as_extreme].sum() / weights.sum())


@cache
def _table_of_log_factorials(bits: int) -> np.ndarray:
    return gammaln(np.arange(2**bits) + 1)


def _log_factorials(most: Any, *counts: np.ndarray) -> np.ndarray:
    """Return the sum of the counts' log factorials. No count may exceed the largest of `most`."""
    largest = most if isinstance(most, int) else int(np.max(most, initial=0))
    table = _table_of_log_factorials(largest.bit_length())
    return sum((table.take(count) for count in counts[1:]), table.take(counts[0]))


@lru_cache(maxsize=65_536)
def hwe_p(n_hom_ref: int, n_het: int, n_hom_alt: int, excess_only: bool = False) -> float:
    """Return the exact Hardy-Weinberg p-value of genotype counts, without the mid-p adjustment.

    The test is two-sided or, with `excess_only`, for an excess of heterozygotes.
    """
    n = n_hom_ref + n_het + n_hom_alt
    minor = 2 * min(n_hom_ref, n_hom_alt) + n_het
    hets = np.arange(minor % 2, minor + 1, 2)
    hom_minor = (minor - hets) // 2
    log_weights = hets * np.log(2) - _log_factorials(n, hets, hom_minor, n - hets - hom_minor)
    return _tail(log_weights, n_het // 2, excess_only)


def hwe_below(
    threshold: float, n_hom_ref: np.ndarray, n_het: np.ndarray, n_hom_alt: np.ndarray
) -> np.ndarray:
    """Mark the variants whose two-sided Hardy-Weinberg p-value is below the threshold."""
    n, n_alt = n_hom_ref + n_het + n_hom_alt, 2 * n_hom_alt + n_het
    log_counts = _log_factorials(2 * n, n, n_alt, 2 * n - n_alt) + n_het * np.log(2)
    log_counts -= _log_factorials(2 * n, 2 * n, n_hom_ref, n_het, n_hom_alt)
    # A p-value is at least the probability of its own counts, which settles most of them.
    below = np.exp(log_counts) < threshold
    doubtful = np.column_stack([n_hom_ref, n_het, n_hom_alt])[below].tolist()
    below[below] = [hwe_p(*counts) < threshold for counts in doubtful]
    return below


def fisher_p(successes: int, total: int, other_successes: int, other_total: int) -> float:
    """Return Fisher's two-sided p-value, for successes out of a total in each of two groups."""
    both = successes + other_successes
    possible = np.arange(max(0, both - other_total), min(both, total) + 1)
    log_weights = -_log_factorials(
        total + other_total,
        possible,
        total - possible,
        both - possible,
        other_total - both + possible,
    )
    return _tail(log_weights, successes - possible[0])


def fisher_below(
    threshold: float,
    successes: np.ndarray,
    total: np.ndarray,
    other_successes: np.ndarray,
    other_total: np.ndarray,
) -> np.ndarray:
    """Mark the tables whose `fisher_p` is below the threshold. Arrays have an item per table."""
    failures, other_failures = total - successes, other_total - other_successes
    both, everyone = successes + other_successes, total + other_total
    log_table = _log_factorials(everyone, total, other_total, both, everyone - both)
    log_table -= _log_factorials(
        everyone, successes, failures, other_successes, other_failures, everyone
    )
    # A p-value lies between its own table's probability and that times the number of tables.
    below = log_table < np.log(threshold)
    doubtful = below & (
        log_table + np.log(np.minimum(both, everyone - both) + 2) > np.log(threshold)
    )
    tables = np.column_stack(
        [cell[doubtful] for cell in (successes, total, other_successes, other_total)]
    )
    distinct, which = np.unique(tables, axis=0, return_inverse=True)
    exact = [fisher_p(*table) < threshold for table in distinct.tolist()]
    below[doubtful] = np.array(exact, bool)[which]
    return below
