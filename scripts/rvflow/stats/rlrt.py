"""The restricted likelihood-ratio test of y ~ N(X alpha, s2 (I + lambda ZZ')), and its null.

With m the eigenvalues of V, z the standardised scores along its eigenvectors and nu = n - p,

    RLRT = max over lambda of  -nu log(1 - sum(z^2 h) / nu) + sum(log(1 - h)),  h = lambda m / (1 + lambda m)

A null draw takes each z^2 from a chi-square, and for nu their sum plus a chi-square on the other
degrees of freedom (Crainiceanu and Ruppert).
"""

import math
from typing import NamedTuple, Self

import numpy as np

from rvflow.runtime.compiled import compiled
from rvflow.stats.design import Design
from rvflow.stats.null import NullModel
from rvflow.stats.score import score
from rvflow.stats.tails import log_gamma_tail, log_t_tail

NEGLIGIBLE_EIGENVALUE = 1e-10
GRID_START, GRID_STEP = -10.0, 18 / 198  # of log lambda, with the largest m at 1
# log(lambda m) beyond which the maximum cannot lie, in a null draw and in any data.
NULL_REACH, DATA_REACH = 5.0, 25.0
NUMBERS_PER_BATCH = 200_000
FITTED_FRACTION, MOST_QUANTILES = 0.1, 5000
GOLDEN = (math.sqrt(5) - 1) / 2


class Rlrt(NamedTuple):
    """A restricted likelihood ratio, with what `null_draws` needs to simulate its null."""

    statistic: float
    dof: int
    spectrum: np.ndarray  # the eigenvalues, with the largest at 1
    log_p: float  # NaN unless it is known without draws


def rlrt(null: NullModel, design: Design) -> Rlrt | None:
    """Return the restricted likelihood ratio of the design's variance component.

    The result is None if the covariates explain every column, or the columns leave no residual.
    """
    scored = score(null, design)
    eigenvalues, vectors = np.linalg.eigh(scored.v)
    kept = eigenvalues > NEGLIGIBLE_EIGENVALUE * eigenvalues.max(initial=0)
    if not 0 < kept.sum() < null.dof:
        return None
    squares = (scored.u @ vectors[:, kept]) ** 2 / eigenvalues[kept]
    spectrum = eigenvalues[kept] / eigenvalues[-1]
    statistic = _maximum(squares, spectrum, null.dof)
    log_p = math.nan if statistic else 0.0
    if statistic and len(spectrum) == 1:  # it then rises with the t statistic
        log_p = log_t_tail(squares[0], null.dof)
    return Rlrt(statistic, null.dof, spectrum, log_p)


@compiled(fastmath={"contract", "reassoc"})
def _gain(log_ratio: float, squares: np.ndarray, spectrum: np.ndarray, dof: int) -> float:
    ratio, explained, penalty = math.exp(log_ratio), 0.0, 0.0
    for index in range(len(spectrum)):
        scaled = ratio * spectrum[index]
        explained += squares[index] * scaled / (1 + scaled)
        penalty += math.log1p(scaled)
    return -dof * math.log1p(-min(explained / dof, 1 - 1e-15)) - penalty


@compiled()
def _maximum(squares: np.ndarray, spectrum: np.ndarray, dof: int) -> float:
    grid = np.arange(GRID_START - 4, DATA_REACH - math.log(spectrum[0]), 0.25)
    gains = np.array([_gain(place, squares, spectrum, dof) for place in grid])
    best = max(0.0, gains.max())
    for peak in np.flatnonzero((gains[1:-1] >= gains[:-2]) & (gains[1:-1] >= gains[2:])):
        low, high = grid[peak], grid[peak + 2]
        while high - low > 1e-6:
            left, right = high - GOLDEN * (high - low), low + GOLDEN * (high - low)
            if _gain(left, squares, spectrum, dof) < _gain(right, squares, spectrum, dof):
                low = left
            else:
                high = right
        best = max(best, _gain(low, squares, spectrum, dof))
    return best


def null_draws(spectrum: np.ndarray, dof: int, n: int, rng: np.random.Generator) -> np.ndarray:
    """Draw n statistics under the null, for the `spectrum` and `dof` of an `Rlrt`."""
    ratios = np.exp(np.arange(GRID_START, NULL_REACH - math.log(spectrum.min()), GRID_STEP))
    scaled = np.outer(ratios, spectrum)
    # exp(-RLRT / nu) - 1 is linear in each z^2 / nu, so a draw needs one product and one logarithm.
    penalties = np.expm1(np.log1p(scaled).sum(axis=1, keepdims=True) / dof)
    slopes = np.hstack([-(1 + penalties) * scaled / (1 + scaled), penalties]).astype(np.float32)
    draws = np.empty(n)
    per_batch = max(256, NUMBERS_PER_BATCH // max(slopes.shape))
    for start in range(0, n, per_batch):
        size = min(per_batch, n - start)
        squares = rng.standard_normal((len(spectrum) + 1, size), np.float32) ** 2
        squares[-1] = squares[:-1].sum(axis=0) + rng.chisquare(dof - len(spectrum), size)
        least = (slopes @ squares).min(axis=0, initial=0) / squares[-1]
        draws[start : start + size] = -dof * np.log1p(np.maximum(least, -1 + 1e-7, dtype=float))
    return draws


class NullMixture(NamedTuple):
    """The statistic's null distribution: a mass at 0, and otherwise a scaled chi-square."""

    fraction_nonzero: float
    scale: float
    dof: float

    @classmethod
    def fit(cls, draws: np.ndarray) -> Self:
        """Fit null draws by FaST-LMM's regression on log quantiles (Listgarten et al.).

        Only the largest tenth of the nonzero draws enter the regression.
        """
        from fastlmm.util.stats.chi2mixture import chi2mixture  # it loads scikit-learn

        nonzero = np.sort(draws[draws > 0])
        # Its search takes some 500 passes over the draws, so evenly spaced quantiles stand in for many.
        n = min(len(nonzero), MOST_QUANTILES)
        ranks = (np.arange(n) + 0.5) * len(nonzero) / n - 0.5
        quantiles = np.interp(ranks, np.arange(len(nonzero)), nonzero)
        mixture = chi2mixture(
            quantiles, qmax=FITTED_FRACTION, alteqnull=quantiles == 0, fitdof=True
        )
        mixture.fit_params_Qreg()
        return cls(len(nonzero) / len(draws), mixture.scale, mixture.dof)

    def log_p(self, statistics: np.ndarray) -> np.ndarray:
        """Return each statistic's log p-value."""
        log_tails = log_gamma_tail(statistics / (2 * self.scale), self.dof / 2)
        return np.where(statistics > 0, math.log(self.fraction_nonzero) + log_tails, 0.0)
