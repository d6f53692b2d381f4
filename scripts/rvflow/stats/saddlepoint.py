"""Two-sided p-values of a standardised score, from its cumulant generating function K."""

import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_ndtr

from rvflow.stats.tails import log_chi2_tail

NORMAL_UP_TO = 2.0  # standard deviations, within which the normal approximation is kept
FARTHEST_ROOT = 1e8
Cumulants = tuple[float, float, float, float]  # K and its first three derivatives


def saddlepoint_log_p(z: float, cumulants: Callable[[float], Cumulants]) -> float:
    """Return the two-sided log p-value of a score z, whose null has mean 0 and variance 1.

    `cumulants(t)` gives K and its first three derivatives at t.
    """

    def log_tail(bound: float) -> float:
        t = root(lambda t: cumulants(t)[1] - bound)
        k, _, k2, _ = cumulants(t)
        # Chernoff's bound stays right at the edge of the score's range, where the formula fails.
        log_chernoff = k - t * bound
        w, v = math.sqrt(-2 * log_chernoff), abs(t) * math.sqrt(k2)
        return min(log_chernoff, float(log_ndtr(-(w + math.log(v / w) / w))))

    if abs(z) <= NORMAL_UP_TO:
        return log_chi2_tail(z * z)
    return min(0.0, float(np.logaddexp(log_tail(z), log_tail(-z))))


def root(rising: Callable[[float], float]) -> float:
    """Find where a rising function crosses 0. The search gives up just beyond FARTHEST_ROOT."""
    near, far = 0.0, -0.5 if rising(0.0) > 0 else 0.5
    while rising(far) * far < 0:
        if abs(far) > FARTHEST_ROOT:
            return far
        near, far = far, 3 * far
    return brentq(rising, near, far, xtol=1e-10, rtol=1e-10)
