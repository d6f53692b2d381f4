"""Linear and logistic regression on dense covariates and sparse gene scores."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, log_expit

from rvflow.stats.null import MAX_ITERATIONS, RANK_TOLERANCE, UnfittableError

CONVERGED = 1e-10  # the deviance that one more step would remove


@dataclass(frozen=True)
class Predictors:
    """A design matrix X with a row for each person: first dense columns, then sparse genes.

    The first dense column is the intercept.
    """

    dense: np.ndarray
    genes: sparse.csr_array

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        """Return X times the coefficients, a value for each person."""
        width = self.dense.shape[1]
        return self.dense @ coefficients[:width] + self.genes @ coefficients[width:]

    def sums(self, weights: np.ndarray) -> np.ndarray:
        """Return X' times the people's weights, a value for each column."""
        return np.concatenate([weights @ self.dense, weights @ self.genes])

    def gram(self, weights: np.ndarray) -> np.ndarray:
        """Return X'WX, columns x columns, where W has the people's weights on its diagonal."""
        roots = np.sqrt(weights)
        dense, genes = self.dense * roots[:, None], sparse.diags_array(roots) @ self.genes
        across = genes.T @ dense
        return np.block([[dense.T @ dense, across.T], [across, (genes.T @ genes).toarray()]])


@dataclass(frozen=True)
class Fit:
    """A fitted regression, with a value for each column of its predictors."""

    coefficients: np.ndarray
    standard_errors: np.ndarray  # NaN for a column that is zero or follows from the others


def fit_linear(x: Predictors, y: np.ndarray) -> Fit:
    """Fit `y`, which has a value for each person, by ordinary least squares."""
    inverse, is_identified, rank = _invert(x.gram(np.ones(len(y))))
    if len(y) <= rank:
        raise UnfittableError(f"{len(y)} people are too few for {rank} predictors")
    coefficients = inverse @ x.sums(y)
    variance = np.sum((y - x.times(coefficients)) ** 2) / (len(y) - rank)
    return _fit(coefficients, variance * inverse, is_identified)


def fit_logistic(x: Predictors, y: np.ndarray, start: np.ndarray | None = None) -> Fit:
    """Fit the boolean `y` by Newton's method. `start` may give the first few coefficients.

    Where no carrier of a gene is a case, its coefficient ends far below zero, as in R's glm.
    """
    if y.all() or not y.any():
        raise UnfittableError("it needs both cases and controls")
    coefficients, signs = np.zeros(x.dense.shape[1] + x.genes.shape[1]), 2.0 * y - 1
    start = np.log([y.mean() / (1 - y.mean())]) if start is None else start
    coefficients[: len(start)] = start
    log_odds = x.times(coefficients)
    log_likelihood = log_expit(signs * log_odds).sum()
    for _ in range(MAX_ITERATIONS):
        miss = expit(-signs * log_odds)
        inverse, is_identified, _ = _invert(x.gram(miss * (1 - miss)))
        gradient = x.sums(signs * miss)
        step = inverse @ gradient
        if gradient @ step < CONVERGED:
            return _fit(coefficients + step, inverse, is_identified)
        change, floor = x.times(step), log_likelihood - 1e-12 * len(y)
        while (log_likelihood := log_expit(signs * (log_odds + change)).sum()) < floor:
            step, change = step / 2, change / 2
        coefficients, log_odds = coefficients + step, log_odds + change
    raise UnfittableError("its logistic regression does not converge")


def _invert(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Return a pseudo-inverse, which columns are identified, and the rank.

    With a pseudo-inverse, two genes with the same carriers split their effect.
    """
    lengths = np.sqrt(gram.diagonal())
    scale = 1 / np.where(lengths > 0, lengths, np.inf)
    eigenvalues, vectors = np.linalg.eigh(gram * scale[:, None] * scale)
    kept = eigenvalues > RANK_TOLERANCE * eigenvalues[-1]
    root = scale[:, None] * vectors[:, kept] / np.sqrt(eigenvalues[kept])
    return root @ root.T, (vectors[:, kept] ** 2).sum(axis=1) > 1 - 1e-6, int(kept.sum())


def _fit(coefficients: np.ndarray, covariance: np.ndarray, is_identified: np.ndarray) -> Fit:
    return Fit(coefficients, np.where(is_identified, np.sqrt(covariance.diagonal()), np.nan))
