"""From a design and a null model to a p-value: one test for a column, one for a kernel."""

import math
from typing import NamedTuple

import numpy as np

from rvflow.stats.binary import BinaryScore
from rvflow.stats.binary_kernel import binary_kernel_log_p
from rvflow.stats.design import Design, weighted_sum
from rvflow.stats.null import NullModel
from rvflow.stats.saddlepoint import NORMAL_UP_TO
from rvflow.stats.score import Score, score
from rvflow.stats.skewed import skewed_log_p
from rvflow.stats.tails import chi2_of_log_tail, log_chi2_tail, log_mixture_tail


class Association(NamedTuple):
    log_p: float
    beta: float = math.nan
    se: float = math.nan


def column_test(null: NullModel, column: Design) -> Association | None:
    """The score test of one column, or None if the covariates explain the column."""
    scored = score(null, column)
    u, v = float(scored.u[0]), float(scored.v[0, 0])
    if v == 0:
        return None
    if null.binary:
        exact = BinaryScore(null, column, scored)
        return Association(
            exact.log_p() if null.corrected else log_chi2_tail(u * u / v), *exact.firth()
        )
    # The least-squares standard error, with the column's own share of the variance taken out.
    se = math.sqrt(max(null.dof - u * u / v, 0.0) / (null.dof - 1) / v)
    return Association(skewed_log_p(null, column, scored), u / v, se)


def kernel_test(null: NullModel, design: Design) -> Association | None:
    """The variance-component score test, U'U, or None if the covariates explain every column."""
    scored = score(null, design)
    if not scored.v.any():
        return None
    eigenvalues = np.linalg.eigvalsh(scored.v)
    if not null.binary:
        u = scored.u if null.skewed_residuals is None else _as_if_normal(null, design, scored)
        return Association(log_mixture_tail(float(u @ u), eigenvalues))
    log_p = log_mixture_tail(float(scored.u @ scored.u), eigenvalues)
    if not null.corrected or log_p >= log_chi2_tail(NORMAL_UP_TO**2):
        return Association(log_p)
    if eigenvalues[-1] > (1 - 1e-9) * eigenvalues.sum():  # the columns are all one
        column = _column(design, int(scored.v.diagonal().argmax()))
        return Association(BinaryScore(null, column, score(null, column)).log_p())
    return Association(binary_kernel_log_p(null, design, scored, log_p))


def _column(design: Design, column: int) -> Design:
    return weighted_sum(design, (np.arange(design.n_columns) == column).astype(np.float64))


def _as_if_normal(null: NullModel, design: Design, scored: Score) -> np.ndarray:
    """U, with each extreme score moved to where a normal one would have its p-value."""
    u = scored.u.copy()
    for index in np.flatnonzero(u**2 > NORMAL_UP_TO**2 * scored.v.diagonal()):
        column = _column(design, int(index))
        log_p = skewed_log_p(null, column, score(null, column))
        u[index] = math.copysign(
            math.sqrt(chi2_of_log_tail(log_p) * scored.v[index, index]), u[index]
        )
    return u
