"""Rank-based inverse normal transformation."""

import numpy as np
from scipy.special import ndtri


def rank_normalize(values: np.ndarray) -> np.ndarray:
    """Return Blom's normal scores of the values. Ties get their mean rank, and NaN stays NaN."""
    present = ~np.isnan(values)
    _, level, ties = np.unique(values[present], return_inverse=True, return_counts=True)
    mean_rank = np.cumsum(ties) - (ties - 1) / 2
    scores = np.full(len(values), np.nan)
    scores[present] = ndtri((mean_rank - 3 / 8) / (present.sum() + 1 / 4))[level]
    return scores
