"""The Cauchy combination of dependent p-values, carried as logarithms."""

import math

import numpy as np

from rvflow.compiled import compiled

# The formula lets a p-value of 1 outweigh any other. One this near to 1 counts as a half instead.
LOG_NEAR_ONE = -1e-6
LOG_OF_TINY = -600.0


@compiled()
def cauchy_log_p(log_p: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Equal weights by default. Leaves out NaN, and gives NaN if nothing remains."""
    given = np.ones(len(log_p)) if weights is None else weights
    used = ~np.isnan(log_p) & (given > 0)
    if not used.any():
        return math.nan
    logs, shares = log_p[used], given[used] / given[used].sum()
    least = logs.min()
    if least > LOG_NEAR_ONE:
        return least
    if least < LOG_OF_TINY:  # where the combination is the harmonic mean
        return least - math.log((shares * np.exp(least - logs)).sum())
    p = np.where(logs > LOG_NEAR_ONE, 0.5, np.exp(logs))
    return math.log(math.atan2(1.0, (shares / np.tan(math.pi * p)).sum()) / math.pi)


@compiled()
def cauchy_by_row(log_p: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.array([cauchy_log_p(log_p[row], weights[row]) for row in range(len(log_p))])
