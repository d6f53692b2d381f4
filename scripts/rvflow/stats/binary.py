"""The exact null distribution of a one-column score for a binary trait.

Let g be the column with the covariates projected out. The score g'(y - mu) has the cumulant
generating function K(t) = sum(log(1 - mu + mu exp(g t)) - mu g t). Carriers enter term by term.
Non-carriers, whose g is tiny, enter together as one normal term.

K gives the saddlepoint p-value. As t U - K(t) is also the log-likelihood of an effect t per unit
of g, it gives the Firth estimate too.
"""

import math
from collections.abc import Callable

import numpy as np
from numba import njit
from scipy.optimize import brentq
from scipy.special import log_ndtr

from rvflow.stats.design import Design
from rvflow.stats.null import NullModel
from rvflow.stats.score import Score
from rvflow.stats.tails import log_chi2_tail

NORMAL_UP_TO = 2.0  # standard deviations, within which the normal p-value is kept
FARTHEST_ROOT = 1e8


class BinaryScore:
    """Holds the score on the scale where its variance is 1."""

    def __init__(self, null: NullModel, column: Design, score: Score) -> None:
        informative = null.weights[column.samples] > 0
        people = column.samples[informative]
        explained = null.covariates[people] @ (null.whitener @ score.whitened[0])
        self.sd = math.sqrt(score.v[0, 0])
        self.z = float(score.u[0]) / self.sd
        self._g = (column.values[informative] - explained) / self.sd
        self._mu = (null.residuals[people] > 0) - null.residuals[people]
        self._rest = max(0.0, 1 - float(null.weights[people] @ self._g**2))

    def log_p(self) -> float:
        if abs(self.z) <= NORMAL_UP_TO:
            return log_chi2_tail(self.z**2)
        return min(0.0, float(np.logaddexp(self._log_tail(self.z), self._log_tail(-self.z))))

    def firth(self) -> tuple[float, float]:
        """The log odds ratio per unit of the column, and its standard error."""

        def excess(t: float) -> float:
            _, k1, k2, k3 = self._cumulants(t)
            return k1 - k3 / (2 * k2) - self.z

        t = _root(excess)
        return t / self.sd, 1 / (self.sd * math.sqrt(self._cumulants(t)[2]))

    def _cumulants(self, t: float) -> tuple[float, float, float, float]:
        return _cumulants(t, self._g, self._mu, self._rest)

    def _log_tail(self, z: float) -> float:
        t = _root(lambda t: self._cumulants(t)[1] - z)
        k, _, k2, _ = self._cumulants(t)
        # Chernoff's bound stays right at the edge of the score's range, where the formula fails.
        log_bound = k - t * z
        w, v = math.sqrt(-2 * log_bound), abs(t) * math.sqrt(k2)
        return min(log_bound, float(log_ndtr(-(w + math.log(v / w) / w))))


def _root(rising: Callable[[float], float]) -> float:
    near, far = 0.0, -0.5 if rising(0.0) > 0 else 0.5
    while rising(far) * far < 0:
        if abs(far) > FARTHEST_ROOT:
            return far
        near, far = far, 3 * far
    return brentq(rising, near, far, xtol=1e-10, rtol=1e-10)


@njit(cache=True)
def _cumulants(
    t: float, g: np.ndarray, mu: np.ndarray, rest: float
) -> tuple[float, float, float, float]:
    """K and its first three derivatives at t."""
    k, k1, k2, k3 = rest * t * t / 2, rest * t, rest + 1e-300, 0.0
    for person in range(len(g)):
        shift = g[person] * t
        decay = math.exp(-abs(shift))
        if shift > 0:
            case, control = mu[person], (1 - mu[person]) * decay
        else:
            case, control = mu[person] * decay, 1 - mu[person]
        total = case + control
        risk, variance = case / total, case * control / total**2
        k += max(shift, 0.0) + math.log(total) - mu[person] * shift
        k1 += g[person] * (risk - mu[person])
        k2 += g[person] ** 2 * variance
        k3 += g[person] ** 3 * variance * (1 - 2 * risk)
    return k, k1, k2, k3
