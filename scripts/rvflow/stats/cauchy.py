"""The Cauchy combination of dependent p-values, carried as logarithms."""

import math

import numpy as np

from rvflow.runtime.compiled import compiled

# The formula lets a p-value of 1 outweigh any other. One this near to 1 counts as a half instead.
LOG_NEAR_ONE = -1e-6
LOG_OF_TINY = -600.0


@compiled()
def cauchy_log_p(log_p: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Combine log p-values into one, with equal weights by default.

    Those that are NaN or have no weight are left out. The result is NaN if none remains.
    """
    given = np.ones(len(log_p)) if weights is None else weights
    used = ~np.isnan(log_p) & (given > 0)
    if not used.any():
        return math.nan
    logs, fractions = log_p[used], given[used] / given[used].sum()
    least = logs.min()
    if least > LOG_NEAR_ONE:
        return least
    if least < LOG_OF_TINY:  # where the combination is the harmonic mean
        return least - math.log((fractions * np.exp(least - logs)).sum())
    p = np.where(logs > LOG_NEAR_ONE, 0.5, np.exp(logs))
    return math.log(math.atan2(1.0, (fractions / np.tan(math.pi * p)).sum()) / math.pi)


@compiled()
def cauchy_by_row(log_p: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Combine each row of log p-values, with the same row of `weights`."""
    return np.array([cauchy_log_p(log_p[row], weights[row]) for row in range(len(log_p))])
