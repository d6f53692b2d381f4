"""One-column p-values for a quantitative trait whose residuals are far from normal.

Rank-normalising cannot undo ties, so a trait that is mostly zeros stays skewed, and a few carriers
with high values would pass for a discovery. Here each carrier's residual is instead a draw from
the trait's own residuals. Non-carriers enter together as one normal term.
"""

import math

import numpy as np

from rvflow.stats.design import Design
from rvflow.stats.null import NullModel, in_bins
from rvflow.stats.saddlepoint import NORMAL_UP_TO, Cumulants, saddlepoint_log_p
from rvflow.stats.score import Score
from rvflow.stats.tails import log_chi2_tail

CARRIER_BINS = 48


def skewed_log_p(null: NullModel, column: Design, score: Score) -> float:
    sd = math.sqrt(score.variances[0])
    z = float(score.u[0]) / sd
    if abs(z) <= NORMAL_UP_TO or null.skewed_residuals is None:
        return log_chi2_tail(z * z)
    analysed = null.analysed[column.samples]
    explained = null.covariates[column.samples[analysed]] @ (null.whitener @ score.whitened[0])
    g, n_people = in_bins(
        (column.values[analysed] - explained) / (sd * math.sqrt(null.dispersion)), CARRIER_BINS
    )
    residuals, shares = null.skewed_residuals
    rest = max(1 - float(n_people @ g**2 * (shares @ residuals**2)), 1e-12)
    terms = np.outer(g, residuals)

    def cumulants(t: float) -> Cumulants:
        largest = (t * terms).max(axis=1)
        tilted = shares * np.exp(t * terms - largest[:, None])
        totals = tilted.sum(axis=1)
        means = (tilted * terms).sum(axis=1) / totals
        variances = (tilted * (terms - means[:, None]) ** 2).sum(axis=1) / totals
        k = n_people @ (largest + np.log(totals)) + rest * t * t / 2
        return k, n_people @ means + rest * t, n_people @ variances + rest, math.nan

    return saddlepoint_log_p(z, cumulants)
