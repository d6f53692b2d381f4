"""A one-column score for a binary trait, without the large-sample approximations.

Let g be the column with the covariates projected out. The score g'(y - mu) has the cumulant
generating function K(t) = sum(log(1 - mu + mu exp(g t)) - mu g t), which gives the saddlepoint
p-value. Carriers enter term by term. Non-carriers and people with only missing calls, whose g is
tiny, enter together as one normal term, unless that could move the p-value.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from rvflow.runtime.compiled import compiled
from rvflow.stats.design import Design, as_vector
from rvflow.stats.firth import FirthModel
from rvflow.stats.null import NullModel
from rvflow.stats.saddlepoint import NORMAL_UP_TO, Cumulants, root, saddlepoint_log_p
from rvflow.stats.score import Score

SKEW_TOLERANCE = 5e-4
FARTHEST_SHIFT = 0.25


class _Terms(NamedTuple):
    """The people who enter K one by one, and the variance of the rest."""

    people: np.ndarray
    values: np.ndarray
    g: np.ndarray
    mu: np.ndarray
    rest: float

    def cumulants(self, t: float) -> Cumulants:
        return _cumulants(t, self.g, self.mu, self.rest)


class BinaryScore:
    """The score of one column for a binary trait, held on the scale where its variance is 1."""

    def __init__(self, null: NullModel, column: Design, score: Score) -> None:
        self._null, self._column, self._whitened = null, column, score.whitened[0]
        self._explained = float(np.linalg.norm(score.whitened[0]))
        self._slopes = null.whitener @ score.whitened[0]
        self.sd = math.sqrt(score.variances[0])
        self.z = float(score.u[0]) / self.sd
        self._carriers = self._single_out(column.samples, column.values)

    def log_p(self) -> float:
        """Return the two-sided saddlepoint log p-value."""
        null, column, terms = self._null, self._column, self._carriers
        if abs(self.z) > NORMAL_UP_TO:
            # The normal term leaves out a skewness, which moves log p by about skewness z^3 / 6.
            rest_weight = max(null.total_weight - null.weights[column.samples].sum(), 1e-9)
            if abs(self.z) ** 3 / 6 * terms.rest**1.5 / math.sqrt(rest_weight) > SKEW_TOLERANCE:
                everyone = as_vector(column, len(null.weights))
                terms = self._single_out(np.arange(len(everyone)), everyone)
        return saddlepoint_log_p(self.z, terms.cumulants)

    def firth(self) -> tuple[float, float]:
        """Return the log odds ratio per unit of the column, and its standard error.

        Firth's penalty acts on the column alone. Near the null, the covariates' effects move with
        it as the projection says; farther out they are refitted. Where they would move far, the
        whole model is fitted.
        """
        derivatives = self._refitting() if abs(self.z) > NORMAL_UP_TO else self._carriers.cumulants

        def excess(t: float) -> float:
            _, k1, k2, k3 = derivatives(t)
            return k1 - k3 / (2 * k2) - self.z

        with suppress(ValueError, ZeroDivisionError), np.errstate(all="ignore"):
            t = root(excess)
            information = derivatives(t)[2]
            if information > 0 and self._covariates_stay(t):
                return t / self.sd, 1 / (self.sd * math.sqrt(information))
        return FirthModel(self._null, self._column).estimate()

    def _covariates_stay(self, t: float) -> bool:
        """Say whether, at an effect t, the covariates move a typical person's log odds little."""
        return abs(t) / self.sd * self._explained < FARTHEST_SHIFT * math.sqrt(
            self._null.total_weight
        )

    def _single_out(self, people: np.ndarray, values: np.ndarray) -> _Terms:
        null = self._null
        informative = null.weights[people] > 0
        people, values = people[informative], values[informative] / self.sd
        g = values - null.covariates[people] @ self._slopes / self.sd
        rest = max(0.0, 1 - float(null.weights[people] @ g**2))
        return _Terms(people, values, g, null.risks(people), rest)

    def _refitting(self) -> Callable[[float], Cumulants]:
        """Return a function that gives K's derivatives with the covariates refitted at each t."""
        people, values, _, mu, _ = self._carriers
        x, offset = self._null.covariates[people] @ self._null.whitener, logit(mu)
        # The log-likelihood of everyone else is taken as quadratic in the whitened covariates.
        rest = (1 + 1e-9) * np.eye(x.shape[1]) - (x.T * mu * (1 - mu)) @ x
        # And in t, for those of them whose missing calls give them a value.
        whole, weighted = self._whitened / self.sd, values * mu * (1 - mu)
        cross, square = whole - weighted @ x, max(1 + whole @ whole - weighted @ values, 0.0)
        shift = np.zeros(x.shape[1])

        def derivatives(t: float) -> Cumulants:
            for _ in range(200):
                risk = expit(offset + t * values + x @ shift)
                weights = risk * (1 - risk)
                gradient = (mu - risk) @ x - rest @ shift - t * cross
                targets = np.column_stack([gradient, (weights * values) @ x + cross])
                step, slopes = np.linalg.solve(rest + (x.T * weights) @ x, targets).T
                if (largest := np.abs(x @ step).max()) < 1e-8:
                    break
                shift[:] += step / max(1.0, largest)
            g = values - x @ slopes
            mean = values @ (risk - mu) + t * square + cross @ shift
            information = weights @ g**2 + slopes @ (rest @ slopes - 2 * cross) + square
            return math.nan, mean, information, (weights * (1 - 2 * risk)) @ g**3

        return derivatives


@compiled()
def _cumulants(t: float, g: np.ndarray, mu: np.ndarray, rest: float) -> Cumulants:
    """Return K and its first three derivatives at t."""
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
