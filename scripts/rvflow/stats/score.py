"""The score vector of a design under a null model, and its covariance.

    U = Z'r / phi        V = (Z'DZ - Z'DX (X'DX)^-1 X'DZ) / phi

Only the rows of people with an entry in Z are touched.
"""

from typing import NamedTuple

import numpy as np

from rvflow.runtime.compiled import compiled
from rvflow.stats.design import Design
from rvflow.stats.missing_calls import Sums
from rvflow.stats.null import NullModel

# A column that the covariates explain up to this fraction of its variance is rounding noise.
EXPLAINED = 1e-9


class Score(NamedTuple):
    """The scores of a design's columns. A column that the covariates explain has U and V of 0."""

    u: np.ndarray  # U, one score for each column
    v: np.ndarray  # V, columns x columns; empty if it was not asked for
    variances: np.ndarray  # its diagonal
    whitened: np.ndarray  # Z'DXW, the part of each column that the covariates explain


def score(
    null: NullModel, design: Design, with_covariance: bool = True, rows: np.ndarray | None = None
) -> Score:
    """Return the score of each column of the design, and the scores' covariance.

    For a design of one column, `rows` may hold `null.covariates[design.samples]`, so that they are
    gathered once for many traits.
    """
    by_person = null.residuals, null.weights
    if rows is None:
        sums = _sums(*design[:5], null.covariates, *by_person, with_covariance)
    else:
        sums = _sums_of_column(design.samples, design.values, rows, *by_person)
    if apart := design.apart:
        apart.calls.add_to(sums, null, apart.columns, apart.values)
    return Score(*_project(*sums, null.whitener, null.dispersion))


@compiled(fastmath={"contract", "reassoc"})
def _sums(
    samples: np.ndarray,
    offsets: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    n_columns: int,
    covariates: np.ndarray,
    residuals: np.ndarray,
    weights: np.ndarray,
    with_covariance: bool,
) -> Sums:
    """Return Z'r, Z'DZ, its diagonal and Z'DX, from the rows of a design."""
    u, raw_variances = np.zeros(n_columns), np.zeros(n_columns)
    n_paired = n_columns if with_covariance else 0
    v = np.zeros((n_paired, n_paired))
    zdx = np.zeros((n_columns, covariates.shape[1]))
    for row in range(len(samples)):
        person = samples[row]
        for entry in range(offsets[row], offsets[row + 1]):
            column, weighted = columns[entry], values[entry] * weights[person]
            u[column] += values[entry] * residuals[person]
            raw_variances[column] += weighted * values[entry]
            if with_covariance:
                for other in range(offsets[row], offsets[row + 1]):
                    v[column, columns[other]] += weighted * values[other]
            total, of_person = zdx[column], covariates[person]
            for covariate in range(len(of_person)):
                total[covariate] += weighted * of_person[covariate]
    return u, v, raw_variances, zdx


@compiled(fastmath={"contract", "reassoc"})
def _sums_of_column(
    samples: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    residuals: np.ndarray,
    weights: np.ndarray,
) -> Sums:
    weighted, u, raw_variance = np.empty(len(samples)), 0.0, 0.0
    for row, person in enumerate(samples):
        weighted[row] = values[row] * weights[person]
        u += values[row] * residuals[person]
        raw_variance += weighted[row] * values[row]
    zdx = (weighted @ rows).reshape(1, -1)
    return np.array([u]), np.full((1, 1), raw_variance), np.array([raw_variance]), zdx


@compiled(fastmath={"contract", "reassoc"})
def _project(
    u: np.ndarray,
    v: np.ndarray,
    raw_variances: np.ndarray,
    zdx: np.ndarray,
    whitener: np.ndarray,
    dispersion: float,
) -> Sums:
    """Take the covariates' part out of the sums, and return the fields of a `Score`."""
    with_covariance = len(v) > 0
    whitened = zdx @ whitener
    variances = raw_variances - (whitened**2).sum(axis=1)
    if with_covariance:
        v -= whitened @ whitened.T
        v /= dispersion
    for column in range(len(u)):
        if variances[column] <= EXPLAINED * raw_variances[column]:
            u[column] = variances[column] = 0.0
            if with_covariance:
                v[column, :] = 0.0
                v[:, column] = 0.0
    return u / dispersion, v, variances / dispersion, whitened
