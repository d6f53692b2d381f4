"""From a design and a null model to a p-value: tests of one column, and of a set of columns."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from rvflow.stats import skato
from rvflow.stats.binary import BinaryScore
from rvflow.stats.binary_kernel import binary_kernel_log_p
from rvflow.stats.cauchy import cauchy_by_row
from rvflow.stats.design import Design, weighted_sum
from rvflow.stats.firth import FirthModel
from rvflow.stats.large_kernel import LargeCovariance
from rvflow.stats.null import NullModel
from rvflow.stats.saddlepoint import NORMAL_UP_TO
from rvflow.stats.score import EXPLAINED, score
from rvflow.stats.skewed import skewed_log_p
from rvflow.stats.tails import LOG_2, chi2_of_log_tail, log_chi2_tail, log_kernel_tails, log_t_tail

DENSE_UP_TO = 800  # columns
LOG_FIRTH_BELOW = math.log(0.01)
LOG_NORMAL_DOWN_TO = log_chi2_tail(NORMAL_UP_TO**2)


class Association(NamedTuple):
    """A test's natural log p-value and, if it has one, the effect per unit of the tested column."""

    log_p: float
    beta: float = math.nan
    se: float = math.nan


def column_test(
    null: NullModel, column: Design, rows: np.ndarray | None = None, with_effect: bool = True
) -> Association | None:
    """Run the score test of a design of one column. Return None if the covariates explain it.

    A binary trait's effect can cost far more than its p-value, so `with_effect=False` lets it be
    NaN. `rows` are as in `score`.
    """
    scored = score(null, column, rows=rows)
    if not (column.n_columns and scored.variances[0]):
        return None
    u, v = float(scored.u[0]), float(scored.variances[0])
    if null.binary:
        exact = BinaryScore(null, column, scored)
        log_p = log_chi2_tail(u * u / v)
        estimate = exact.firth() if with_effect or null.firth else (math.nan, math.nan)
        if not null.corrected or (null.firth and log_p > LOG_FIRTH_BELOW):
            return Association(log_p, *estimate)
        if null.firth and (tested := FirthModel(null, column).test(estimate[0])):
            return Association(*tested)
        return Association(exact.log_p(), *estimate)
    # The least-squares standard error, without the variance that the column itself explains.
    se = math.sqrt(max(null.dof - u * u / v, 0.0) / (null.dof - 1) / v)
    return Association(skewed_log_p(null, column, scored), u / v, se)


def kernel_test(null: NullModel, design: Design) -> Association | None:
    """Run the variance-component test of U'U. Return None if the covariates explain all columns."""
    return found(SetTests(null, design).kernel(np.ones((1, design.n_columns)))[0])


def skato_test(null: NullModel, design: Design) -> Association | None:
    """Run SKAT-O on weighted columns. Return None if the covariates explain them all."""
    scored, ones = score(null, design), np.ones(design.n_columns)
    if scored.v.sum() <= EXPLAINED * scored.variances.sum():
        return kernel_test(null, design)
    # Only the two pure tests have corrected tails, so only they serve a trait that needs those.
    rhos = skato.RHOS if null.is_normal else (0.0, 1.0)
    spectra = {rho: skato.spectrum(scored.v, rho) for rho in rhos}
    if null.is_normal:
        least = skato.least_log_p(scored.u, spectra)
    else:
        tests = SetTests(null, design)
        least = np.fmin(tests.kernel(ones[None]), tests.burden(ones[None]))[0]
    return Association(skato.log_p_of_least(least, scored.v, spectra))


def found(log_p: float) -> Association | None:
    """Return a log p-value as an association without an effect, or None if it is NaN."""
    return None if math.isnan(log_p) else Association(float(log_p))


class SetTests:
    """Tests that weight the columns of one design, which is scored once for them all.

    Each method takes `weights` as tests x columns, and returns a log p-value for each test. That is
    NaN where the covariates explain every column that has a weight.
    """

    def __init__(self, null: NullModel, design: Design) -> None:
        self._null, self._design = null, design
        is_dense = design.n_columns <= DENSE_UP_TO
        self._score = score(null, design, with_covariance=is_dense)
        self._large = None if is_dense else LargeCovariance(null, design, self._score)

    def burden(self, weights: np.ndarray) -> np.ndarray:
        """Test the weighted sum of the columns, for each row of weights."""
        null, scored = self._null, self._score
        weights = weights * (scored.variances > 0)
        if self._large:
            variances = self._large.of_sums(weights)
        else:
            variances = (weights @ scored.v * weights).sum(axis=1)
        explained = ((weights @ scored.whitened) ** 2).sum(axis=1) / null.dispersion
        variances[variances <= EXPLAINED * explained] = np.nan
        z = np.abs(weights @ scored.u) / np.sqrt(variances)
        log_p = np.minimum(LOG_2 + log_ndtr(-z), 0)
        if not null.is_normal:
            for row in np.flatnonzero(z > NORMAL_UP_TO):
                log_p[row] = self._corrected(weights[row])
        return log_p

    def kernel(self, weights: np.ndarray) -> np.ndarray:
        """Test sum((weights x U)^2), as SKAT does, for each row of weights."""
        null, scored = self._null, self._score
        u = scored.u if null.skewed_residuals is None else self._as_if_normal
        statistics = weights**2 @ u**2
        if self._large:
            log_p = np.full(len(weights), np.nan)
            for row in np.flatnonzero(weights**2 @ scored.variances):
                log_p[row] = self._large.log_tail(statistics[row], weights[row])
        else:
            log_p = log_kernel_tails(statistics, weights, scored.v)
        if null.binary and null.corrected:
            for row in np.flatnonzero(log_p < LOG_NORMAL_DOWN_TO):
                log_p[row] = binary_kernel_log_p(
                    null, self._design, scored, weights[row], log_p[row]
                )
        return log_p

    def acatv(
        self, weights: np.ndarray, cauchy_weights: np.ndarray, is_rare: np.ndarray
    ) -> np.ndarray:
        """Run ACAT-V: combine the p-value of each common column with that of the rare ones' burden.

        `weights` form the burden of the columns that `is_rare` marks. `cauchy_weights`, also tests
        x columns, weight the p-values, and the burden gets the mean of its columns' weights.
        """
        alone = np.flatnonzero(~is_rare).tolist()
        log_p = np.empty((len(weights), len(alone) + 1))
        log_p[:, :-1] = [self._single(column) for column in alone]
        log_p[:, -1] = self.burden(weights * is_rare)
        burden_weight = cauchy_weights @ is_rare / max(is_rare.sum(), 1)
        return cauchy_by_row(log_p, np.column_stack([cauchy_weights[:, alone], burden_weight]))

    def _single(self, column: int) -> float:
        """Return the log p-value of one column alone."""
        null, u, variance = self._null, self._score.u[column], self._score.variances[column]
        if variance == 0:
            return math.nan
        chi2 = u * u / variance
        if not null.is_normal and chi2 > NORMAL_UP_TO**2:
            return self._corrected(1.0 * (np.arange(self._design.n_columns) == column))
        return log_chi2_tail(chi2) if null.binary else log_t_tail(chi2, null.dof)

    def _corrected(self, weights: np.ndarray) -> float:
        """Return the saddlepoint log p-value of one weighted sum of the columns."""
        column = weighted_sum(self._design, weights)
        scored = score(self._null, column)
        if self._null.binary:
            return BinaryScore(self._null, column, scored).log_p()
        return skewed_log_p(self._null, column, scored)

    @cached_property
    def _as_if_normal(self) -> np.ndarray:
        """Return |U|, with each extreme score moved to where a normal one has the same p-value."""
        u, variances = np.abs(self._score.u), self._score.variances
        for column in np.flatnonzero(u**2 > NORMAL_UP_TO**2 * variances).tolist():
            u[column] = math.sqrt(chi2_of_log_tail(self._single(column)) * variances[column])
        return u
