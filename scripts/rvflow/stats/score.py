"""The score vector of a design under a null model, and its covariance.

    U = Z'r / phi        V = (Z'DZ - Z'DX (X'DX)^-1 X'DZ) / phi

Only the rows of people with an entry in Z are touched.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from rvflow.stats.design import Design
from rvflow.stats.null import NullModel

# A column that the covariates explain up to this share of its variance is rounding noise.
EXPLAINED = 1e-9


class Score(NamedTuple):
    u: np.ndarray
    v: np.ndarray  # empty if it was not asked for
    variances: np.ndarray  # its diagonal
    whitened: np.ndarray  # Z'DXW, the part of each column that the covariates explain


def score(null: NullModel, design: Design, with_covariance: bool = True) -> Score:
    terms = null.covariates, null.residuals, null.weights, null.whitener, null.dispersion
    return Score(*_score(*design, *terms, with_covariance))


@njit(cache=True, fastmath={"contract", "reassoc"})
def _score(
    samples: np.ndarray,
    offsets: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    n_columns: int,
    covariates: np.ndarray,
    residuals: np.ndarray,
    weights: np.ndarray,
    whitener: np.ndarray,
    dispersion: float,
    with_covariance: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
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
            for covariate in range(covariates.shape[1]):
                zdx[column, covariate] += weighted * covariates[person, covariate]
    whitened = zdx @ whitener
    variances = raw_variances - (whitened**2).sum(axis=1)
    if with_covariance:
        v -= whitened @ whitened.T
        v /= dispersion
    for column in range(n_columns):
        if variances[column] <= EXPLAINED * raw_variances[column]:
            u[column] = variances[column] = 0.0
            if with_covariance:
                v[column, :] = 0.0
                v[:, column] = 0.0
    return u / dispersion, v, variances / dispersion, whitened
