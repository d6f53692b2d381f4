"""One-column p-values for a quantitative trait whose residuals are far from normal.

Rank-normalising cannot undo ties, so a trait that is mostly zeros stays skewed, and a few carriers
with high values would pass for a discovery. Here each carrier's residual is instead a draw from
those of the people whose covariates predict a like spread. Non-carriers enter together as one
normal term.
"""

import math

import numpy as np

from rvflow.runtime.compiled import compiled
from rvflow.stats.design import Design, with_every_row
from rvflow.stats.null import NullModel
from rvflow.stats.residuals import in_bins
from rvflow.stats.saddlepoint import NORMAL_UP_TO, Cumulants, saddlepoint_log_p
from rvflow.stats.score import Score
from rvflow.stats.tails import log_chi2_tail

CARRIER_BINS = 24


def skewed_log_p(null: NullModel, column: Design, score: Score) -> float:
    """Return the two-sided log p-value of one column's score, for a quantitative trait.

    It is the normal one if the score is small or the residuals pass for normal.
    """
    sd = math.sqrt(score.variances[0])
    z, strata = float(score.u[0]) / sd, null.skewed_residuals
    if abs(z) <= NORMAL_UP_TO or strata is None:
        return log_chi2_tail(z * z)
    column = with_every_row(column)
    analysed = null.analysed[column.samples]
    people = column.samples[analysed]
    explained = null.covariates[people] @ (null.whitener @ score.whitened[0])
    g = (column.values[analysed] - explained) / (sd * math.sqrt(null.dispersion))
    stratum = strata.of_person[people]
    g, n_people, stratum = in_bins(g, CARRIER_BINS, stratum)
    z -= float(n_people @ (g * strata.means[stratum]))
    rest = max(1 - float(n_people @ g**2), 1e-12)
    terms = n_people, stratum, strata.offsets, strata.values, strata.fractions
    drawn_sd = math.sqrt(_cumulants(0.0, g, *terms, rest)[2])
    g, rest = g / drawn_sd, rest / drawn_sd**2
    log_p = saddlepoint_log_p(z / drawn_sd, lambda t: _cumulants(t, g, *terms, rest))
    # No p-value is less than the chance that the carriers draw the very residuals that they have.
    return max(log_p, -float(n_people @ np.log(strata.sizes[stratum])))


@compiled()
def _cumulants(
    t: float,
    g: np.ndarray,
    n_people: np.ndarray,
    stratum: np.ndarray,
    offsets: np.ndarray,
    values: np.ndarray,
    fractions: np.ndarray,
    rest: float,
) -> Cumulants:
    k, k1, k2 = rest * t * t / 2, rest * t, rest
    for group in range(len(g)):
        start, stop = offsets[stratum[group]], offsets[stratum[group] + 1]
        # Values ascend, so the exponent is largest at one end.
        edge = g[group] * values[stop - 1 if t * g[group] > 0 else start]
        total = first = second = 0.0
        for place in range(start, stop):
            gap = g[group] * values[place] - edge
            tilted = fractions[place] * math.exp(t * gap)
            total, first, second = total + tilted, first + tilted * gap, second + tilted * gap * gap
        k += n_people[group] * (t * edge + math.log(total))
        k1 += n_people[group] * (edge + first / total)
        k2 += n_people[group] * max(second / total - (first / total) ** 2, 0.0)
    return k, k1, k2, math.nan
