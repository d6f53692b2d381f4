"""Null models: a trait explained by covariates alone, fitted once.

Arrays cover every person, with weight and residual 0 for those not analysed. All traits can then
share one covariate matrix and one numbering of people.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit, log_expit, logit

from rvflow.stats.residuals import Strata, pass_for_normal, stratify

COLLINEAR = 1e-9  # the fraction of a covariate's variance that earlier ones must leave unexplained
RANK_TOLERANCE = 1e-11
CERTAIN = 1e-9  # a Bernoulli variance below this means that the covariates decide the outcome
MAX_ITERATIONS = 100
KEPT_INFORMATION_GAIN = 1e-3
SAFE_STEP = 0.5  # in log odds: Newton's step cannot overshoot within it
NEARLY_FITTED = 1e-2  # twice the log likelihood that Newton's step expects to gain
ROWS_PER_BATCH = 4096


class UnfittableError(ValueError):
    """The covariates leave nothing of the trait to test."""


@dataclass(frozen=True)
class NullModel:
    """One trait's linear or logistic regression on the covariates, in the symbols of `score`."""

    covariates: np.ndarray  # X, people x columns
    analysed: np.ndarray  # whether each person has the trait
    residuals: np.ndarray  # r
    weights: np.ndarray  # the diagonal of D: 1, or mu (1 - mu) for a binary trait
    whitener: np.ndarray  # W, with W W' the pseudo-inverse of X'DX
    dispersion: float  # phi
    n: int  # people analysed
    n_cases: int | None  # None for a quantitative trait
    corrected: bool = True  # False keeps large-sample p-values, however unlike normal the trait is
    firth: bool = False  # correct a binary trait's one-column tests by Firth's likelihood ratio
    offset: np.ndarray | float = 0.0  # a known part of the trait, or of its log odds

    @property
    def binary(self) -> bool:
        return self.n_cases is not None

    @property
    def is_normal(self) -> bool:
        """Whether scores are taken as normal, so that no tail is corrected."""
        return not self.corrected if self.binary else self.skewed_residuals is None

    @cached_property
    def dof(self) -> int:
        """Return the residual degrees of freedom: people, less independent covariates."""
        return self.n - int(self.whitener.any(axis=0).sum())

    @cached_property
    def total_weight(self) -> float:
        return float(self.weights.sum())

    def risks(self, people: np.ndarray) -> np.ndarray:
        """Return these people's fitted chances of being a case, or 0 where their weight is 0."""
        return (self.residuals[people] > 0) - self.residuals[people]

    @cached_property
    def skewed_residuals(self) -> Strata | None:
        """Return the residuals' distribution if it is too far from normal, and otherwise None."""
        if self.binary or not self.corrected:
            return None
        standard = self.residuals * np.sqrt(self.n / self.dof / self.dispersion)
        if pass_for_normal(standard[self.analysed]):
            return None
        slopes = self.whitener @ (np.abs(standard) @ self.covariates @ self.whitener)
        spread = self.covariates @ slopes
        return stratify(standard[self.analysed], spread[self.analysed], self.analysed)


def independent_columns(covariates: np.ndarray) -> list[int]:
    """Return the numbers of the columns that add to the intercept and to those before them."""
    varying = np.flatnonzero(covariates.max(axis=0) > covariates.min(axis=0))
    centred = covariates - covariates.mean(axis=0)
    products = (centred.T @ centred)[np.ix_(varying, varying)]
    lengths = np.sqrt(products.diagonal())
    return varying[_adding_variance(products / np.outer(lengths, lengths))].tolist()


def _adding_variance(unexplained: np.ndarray) -> list[int]:
    """Return the columns that add variance to those before them.

    `unexplained` holds the products of columns that began with variance 1, and is overwritten.
    """
    kept = []
    for index in range(len(unexplained)):
        if (fraction := unexplained[index, index]) > COLLINEAR:
            kept.append(index)
            later = unexplained[index, index + 1 :]
            unexplained[index + 1 :, index + 1 :] -= np.outer(later, later / fraction)
    return kept


def orthonormal_basis(covariates: np.ndarray, included: np.ndarray) -> np.ndarray:
    """Return people x columns that span the intercept and the covariates among `included`.

    The covariates must have full rank. The rows of other people are 0.
    """
    basis = np.column_stack([np.ones(len(included)), covariates])
    basis[:, 1:] -= covariates.mean(axis=0, where=included[:, None])
    basis[~included] = 0
    basis /= np.sqrt(np.einsum("ij,ij->j", basis, basis))
    # The columns need only be near to orthonormal, since each trait whitens them again.
    return np.ascontiguousarray(basis @ np.linalg.inv(np.linalg.cholesky(basis.T @ basis)).T)


def fit_null(
    basis: np.ndarray, trait: np.ndarray, binary: bool, offset: np.ndarray | float = 0.0
) -> NullModel:
    """Fit a trait, NaN for people not analysed, on a well-scaled basis that spans the intercept."""
    analysed = ~np.isnan(trait)
    if not analysed.any():
        raise UnfittableError("no one has both it and the covariates")
    if binary:
        null = _fit_logistic(basis, np.where(analysed, trait, 0.0), analysed, offset)
    else:
        rest = np.where(analysed, trait - offset, 0.0)
        null = _fit_linear(basis, rest, analysed, whitener_of(basis, 1.0 * analysed))
    return replace(null, offset=offset)


def with_offset(null: NullModel, offset: np.ndarray) -> NullModel:
    """Fit a model of covariates alone again, with an offset. Starting from it saves most work."""
    basis, analysed = null.covariates, null.analysed
    if not null.binary:
        linear = _fit_linear(basis, null.residuals - offset * analysed, analysed, null.whitener)
        return replace(
            null, residuals=linear.residuals, dispersion=linear.dispersion, offset=offset
        )
    telling = null.weights > 0  # people whom the covariates decide stay decided
    start = logit(np.where(telling, null.risks(np.arange(len(offset))), 0.5)) + offset
    residuals, weights, whitener = _newton(basis, null.residuals > 0, telling, start, null.whitener)
    return replace(null, residuals=residuals, weights=weights, whitener=whitener, offset=offset)


def with_covariates(null: NullModel, trait: np.ndarray, further: np.ndarray) -> NullModel:
    """Fit the trait again with `further` covariates, which have a row for each person with it."""
    analysed, basis = ~np.isnan(trait), null.covariates
    if analysed.any():
        basis = np.hstack([basis, _beyond(basis, analysed, further)])
    refitted = fit_null(basis, trait, null.binary, null.offset)
    return replace(refitted, corrected=null.corrected, firth=null.firth)


def _beyond(basis: np.ndarray, analysed: np.ndarray, further: np.ndarray) -> np.ndarray:
    """Return orthonormal columns for what `further` adds to the basis, among those analysed."""
    rest, whitener = np.zeros((len(basis), further.shape[1])), whitener_of(basis, 1.0 * analysed)
    rest[analysed] = further - further.mean(axis=0, dtype=float)
    rest /= np.maximum(np.linalg.norm(rest, axis=0), 1e-300)
    rest -= basis @ (whitener @ (whitener.T @ (basis.T @ rest)))
    rest[~analysed] = 0
    products = rest.T @ rest
    kept = _adding_variance(products.copy())
    return rest[:, kept] @ np.linalg.inv(np.linalg.cholesky(products[np.ix_(kept, kept)])).T


def weighted_gram(matrix: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return X'DX, for X the matrix and D the diagonal of its rows' weights."""
    gram = np.zeros((matrix.shape[1],) * 2)
    roots = np.sqrt(weights)[:, None]
    for start in range(0, len(matrix), ROWS_PER_BATCH):
        batch = matrix[start : start + ROWS_PER_BATCH] * roots[start : start + ROWS_PER_BATCH]
        gram += batch.T @ batch
    return gram


def whitener_of(basis: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return a square W such that WW' is the pseudo-inverse of X'DX, for X the basis.

    W has a column of zeros for each direction in which the weighted people do not vary.
    """
    eigenvalues, vectors = np.linalg.eigh(weighted_gram(basis, weights))
    # A covariate can be constant among the people with this trait, as sex often is.
    kept = eigenvalues > RANK_TOLERANCE * eigenvalues[-1]
    return np.ascontiguousarray(vectors / np.sqrt(np.where(kept, eigenvalues, np.inf)))


def _fit_linear(
    basis: np.ndarray, trait: np.ndarray, analysed: np.ndarray, whitener: np.ndarray
) -> NullModel:
    weights = analysed.astype(np.float64)
    n = int(analysed.sum())
    centred = weights * (trait - trait.sum() / n)
    residuals = weights * (centred - basis @ (whitener @ (centred @ basis @ whitener)))
    dof = n - int(whitener.any(axis=0).sum())
    if dof < 2:
        raise UnfittableError(f"only {n} people have it, too few for the covariates")
    if residuals @ residuals <= 1e-12 * (centred @ centred):
        raise UnfittableError("the covariates explain it completely")
    dispersion = float(residuals @ residuals) / dof
    return NullModel(basis, analysed, residuals, weights, whitener, dispersion, n, None)


def _fit_logistic(
    basis: np.ndarray, trait: np.ndarray, analysed: np.ndarray, offset: np.ndarray | float
) -> NullModel:
    n, n_cases = int(analysed.sum()), int(trait.sum())
    if not 0 < n_cases < n:
        raise UnfittableError("it needs both cases and controls")
    start = np.full(len(trait), np.log(n_cases / (n - n_cases))) + offset
    return NullModel(basis, analysed, *_newton(basis, trait > 0, analysed, start), 1.0, n, n_cases)


def _newton(
    basis: np.ndarray,
    is_case: np.ndarray,
    analysed: np.ndarray,
    log_odds: np.ndarray,
    whitener: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fit a logistic regression from `log_odds`, and return its residuals, weights and whitener.

    A `whitener` near to the final one saves work.
    """
    signs, left = 2.0 * is_case - 1, np.inf

    def log_likelihood(log_odds: np.ndarray) -> float:
        return float(log_expit(signs * log_odds) @ analysed)

    for _ in range(MAX_ITERATIONS):
        miss = expit(-signs * log_odds) * analysed
        # People in a group without cases, or without controls, say nothing about any gene. Their
        # log odds have no finite best value, so the fit would never settle with them in it.
        if left < NEARLY_FITTED and (analysed & (miss <= CERTAIN)).any():
            analysed, whitener = miss > CERTAIN, None
            miss *= analysed
        residuals, weights = signs * miss, miss * (1 - miss)
        if weights.max() < CERTAIN:
            raise UnfittableError("the covariates separate its cases from its controls completely")
        slopes = residuals @ basis
        # The information matrix is the costly part, so it is kept for as long as steps gain much.
        if whitener is None or ((slopes @ whitener) ** 2).sum() > left * KEPT_INFORMATION_GAIN:
            whitener = whitener_of(basis, weights)
        gradient = slopes @ whitener
        if (left := gradient @ gradient) < 1e-22:
            break
        step = basis @ (whitener @ gradient)
        if np.abs(step).max() > SAFE_STEP:
            floor = log_likelihood(log_odds) - 1e-9 * analysed.sum()
            while log_likelihood(log_odds + step) < floor:
                step /= 2
        log_odds = log_odds + step
    else:
        raise UnfittableError("its logistic regression on the covariates does not converge")
    informative = miss > CERTAIN
    residuals, weights = residuals * informative, weights * informative
    return residuals, weights, whitener_of(basis, weights)
