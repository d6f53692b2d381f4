"""From a design and a null model to a p-value: one test for a column, one for a kernel."""

import math
from typing import NamedTuple

import numpy as np

from rvflow.stats.binary import NORMAL_UP_TO, BinaryScore
from rvflow.stats.design import Design, weighted_sum
from rvflow.stats.null import NullModel
from rvflow.stats.score import Score, score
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
        return Association(exact.log_p(), *exact.firth())
    # The least-squares standard error, with the column's own share of the variance taken out.
    se = math.sqrt(max(null.dof - u * u / v, 0.0) / (null.dof - 1) / v)
    return Association(log_chi2_tail(u * u / v), u / v, se)


def kernel_test(null: NullModel, design: Design) -> Association | None:
    """The variance-component score test, U'U, or None if the covariates explain every column."""
    scored = score(null, design)
    if not scored.v.any():
        return None
    v = _saddlepoint_covariance(null, design, scored) if null.binary else scored.v
    return Association(log_mixture_tail(float(scored.u @ scored.u), np.linalg.eigvalsh(v)))


def _saddlepoint_covariance(null: NullModel, design: Design, scored: Score) -> np.ndarray:
    """V, rescaled so that normal p-values agree with saddlepoint ones.

    Each column is rescaled first. The whole is then inflated, never deflated, to suit their sum.
    """
    scale = np.ones(design.n_columns)
    for column in np.flatnonzero(scored.u**2 > NORMAL_UP_TO**2 * scored.v.diagonal()):
        alone = weighted_sum(design, (np.arange(design.n_columns) == column).astype(np.float64))
        scale[column] = math.sqrt(_matching_variance(null, alone) / scored.v[column, column])
    v = scored.v * np.outer(scale, scale)
    if v.sum() > 0:
        total = weighted_sum(design, np.ones(design.n_columns))
        v *= max(1.0, _matching_variance(null, total) / v.sum())
    return v


def _matching_variance(null: NullModel, column: Design) -> float:
    """The variance under which the normal p-value of a column equals its saddlepoint p-value."""
    scored = score(null, column)
    u, v = float(scored.u[0]), float(scored.v[0, 0])
    if u * u <= NORMAL_UP_TO**2 * v:
        return v
    return u * u / chi2_of_log_tail(BinaryScore(null, column, scored).log_p())
