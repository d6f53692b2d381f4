"""Firth's logistic regression on the covariates and one column, over everyone."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, logit

from rvflow.stats.design import Design, as_vector
from rvflow.stats.null import ROWS_PER_BATCH, NullModel, weighted_gram
from rvflow.stats.tails import log_chi2_tail

MOST_STEPS = 500
LONGEST_STEP = 5  # in anyone's log odds
# Twice the log-likelihood that a further step may promise, when a fit is taken as done.
SETTLED, SETTLED_FOR_A_TEST = 1e-10, 1e-4


class _Fit(NamedTuple):
    objective: float
    beta: float
    se: float


class FirthModel:
    """A penalised logistic regression of a binary trait on its covariates and one column.

    The coefficients are those of the whitened covariates, and last that of the column with the
    covariates projected out.
    """

    def __init__(self, null: NullModel, column: Design) -> None:
        values = as_vector(column, len(null.weights))
        self._rows = np.column_stack([null.covariates, values])
        self._telling, self._is_case = null.weights > 0, null.residuals > 0
        self._start = logit(np.where(self._telling, null.risks(np.arange(len(values))), 0.5))
        whitener = null.whitener[:, null.whitener.any(axis=0)]
        slopes = whitener @ ((null.weights * values) @ null.covariates @ whitener)
        self._turn = np.block([[whitener, -slopes[:, None]], [np.zeros(whitener.shape[1]), 1]])

    def estimate(self) -> tuple[float, float]:
        """Return the log odds ratio and its standard error, or NaN if the fit does not settle."""
        fit = self._maximise(0.0, SETTLED)
        return (fit.beta, fit.se) if fit else (math.nan, math.nan)

    def test(self, guess: float) -> tuple[float, float, float] | None:
        """Return the penalised likelihood ratio's log p-value, the log odds ratio and its SE.

        The fit starts from the log odds ratio `guess`. The result is None if a fit does not settle.
        """
        fit = self._maximise(np.nan_to_num(guess), SETTLED_FOR_A_TEST)
        without = self._maximise(0.0, SETTLED_FOR_A_TEST, is_held=True)
        if not (fit and without):
            return None
        return log_chi2_tail(2 * max(fit.objective - without.objective, 0)), fit.beta, fit.se

    def _maximise(self, beta: float, settled: float, is_held: bool = False) -> _Fit | None:
        """Fit from the effect `beta`. If that is held, the column still enters the penalty."""
        free = slice(-1 if is_held else None)
        log_odds = self._start + self._rows @ self._turn[:, -1] * beta
        objective, risks, information = self._evaluate(log_odds)
        for _ in range(MOST_STEPS):
            eigenvalues, vectors = np.linalg.eigh(information)
            root = vectors / np.sqrt(np.where(eigenvalues > 0, eigenvalues, np.inf))
            leverage = self._squared_lengths(self._turn @ root) * risks * (1 - risks)
            adjusted = (self._is_case - risks + leverage * (0.5 - risks)) * self._telling
            gradient, step = adjusted @ self._rows @ self._turn, np.zeros(len(root))
            step[free] = np.linalg.pinv(information[free, free], hermitian=True) @ gradient[free]
            if (promised := step @ gradient) < settled:
                se = float(np.linalg.norm(root[-1]))
                return _Fit(objective + promised / 2, float(beta + step[-1]), se)
            move = self._rows @ (self._turn @ step)
            fraction = min(1.0, LONGEST_STEP / np.abs(move[self._telling]).max())
            while not (trial := self._evaluate(log_odds + fraction * move))[0] >= objective - 1e-9:
                fraction /= 2
            log_odds, beta = log_odds + fraction * move, beta + fraction * step[-1]
            objective, risks, information = trial
        return None

    def _evaluate(self, log_odds: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        risks = expit(log_odds) * self._telling
        information = self._turn.T @ weighted_gram(self._rows, risks * (1 - risks)) @ self._turn
        likelihood = log_expit(np.where(self._is_case, log_odds, -log_odds)) @ self._telling
        return likelihood + np.linalg.slogdet(information)[1] / 2, risks, information

    def _squared_lengths(self, turn: np.ndarray) -> np.ndarray:
        starts = range(0, len(self._rows), ROWS_PER_BATCH)
        batches = (self._rows[start : start + ROWS_PER_BATCH] @ turn for start in starts)
        return np.concatenate([np.einsum("ij,ij->i", batch, batch) for batch in batches])
