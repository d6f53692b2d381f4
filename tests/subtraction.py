"""A search by brute force for small groups whose values follow from shared results."""

from itertools import combinations

import numpy as np
from scipy.linalg import orth

NEARLY_ALL, MOST = 0.96, 0.89


def isolated_groups(weights, given=None):
    """Groups of one to four people who bear nearly all of some combination of the results.

    `weights` is people x results. Groups that the results in `given` already isolate do not count.
    """
    people, found = np.flatnonzero(weights.any(axis=1)).tolist(), set()
    for size in range(1, min(len(people), 4) + 1):
        groups = np.array(list(combinations(people, size)))
        groups = groups[_largest_parts(weights, groups) > NEARLY_ALL]
        if given is not None and given.any():
            groups = groups[_largest_parts(given, groups) <= MOST]
        found |= set(map(tuple, groups.tolist()))
    return found


def _largest_parts(weights, groups):
    """By group, the largest part of a combination's squared weights that lies on it."""
    return np.linalg.norm(orth(weights, rcond=1e-6)[groups], ord=2, axis=(1, 2)) ** 2
