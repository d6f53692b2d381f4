"""SKAT-O: the smallest p-value of (1 - rho) U'U + rho (sum U)^2, and the chance of one so small.

Given the burden score z, U'U is a noncentral chi-square sum, so that chance is an integral over z
of exact tails. No moments are matched.
"""

import math

import numpy as np
from scipy import integrate, optimize

from rvflow.stats.tails import chi2_of_log_tail, log_mixture_tail

RHOS = (0.0, 0.01, 0.04, 0.09, 0.25, 0.5, 1.0)
NEGLIGIBLE = 1e-10


def spectrum(v: np.ndarray, rho: float) -> np.ndarray:
    """Return the eigenvalues of R^1/2 V R^1/2, where R = (1 - rho) I + rho 11'.

    The root has the form R^1/2 = diagonal I + constant 11'.
    """
    if rho == 1:
        return np.array([v.sum()])
    diagonal, sums = math.sqrt(1 - rho), v.sum(axis=1)
    constant = (math.sqrt(1 - rho + rho * len(v)) - diagonal) / len(v)
    mixed = diagonal * constant * np.add.outer(sums, sums)
    return np.linalg.eigvalsh(diagonal**2 * v + mixed + constant**2 * sums.sum())


def least_log_p(u: np.ndarray, spectra: dict[float, np.ndarray]) -> float:
    """Return the smallest log p-value of the scores u, over the rhos that have a `spectrum`."""
    return min(
        log_mixture_tail((1 - rho) * (u @ u) + rho * u.sum() ** 2, eigenvalues)
        for rho, eigenvalues in spectra.items()
    )


def log_p_of_least(log_least: float, v: np.ndarray, spectra: dict[float, np.ndarray]) -> float:
    """Return the log chance that the smallest log p-value is `log_least` or less.

    `v` is the scores' covariance. `spectra` has each rho's eigenvalues, and must include the rhos 0
    and 1.
    """
    sd = math.sqrt(v.sum())
    slopes = v.sum(axis=1) / sd
    eigenvalues, vectors = np.linalg.eigh(v - np.outer(slopes, slopes))
    varies = eigenvalues > NEGLIGIBLE * v.trace()
    if not varies.any() or log_least > -NEGLIGIBLE:
        return log_least
    means = (slopes @ vectors) ** 2
    fixed, eigenvalues = means[~varies].sum(), eigenvalues[varies]
    terms = np.column_stack([eigenvalues, np.zeros(len(eigenvalues)), means[varies]])
    # Each rho's test rejects where U'U passes a line in z^2.
    rhos = np.array([rho for rho in spectra if rho < 1])
    heights = np.array([_quantile(log_least, spectra[rho]) for rho in rhos]) / (1 - rhos)
    falls = rhos * sd**2 / (1 - rhos) + fixed

    def density(z: float) -> float:
        limit = (heights - falls * z * z).min()
        log_tail = log_mixture_tail(limit, eigenvalues, terms * [1, 1, z * z]) if limit > 0 else 0
        return math.exp(min(log_tail - z * z / 2 - log_least, 50)) * math.sqrt(2 / math.pi)

    end = math.sqrt(chi2_of_log_tail(log_least))
    crossings = np.append(
        np.diff(heights) / np.diff(falls), (heights / (falls + slopes @ slopes - fixed)).min()
    )
    bends = np.sqrt(crossings[(crossings > 0) & (crossings < end**2)])
    # In units of the least p-value. The burden test rejects beyond the end, which adds 1.
    ratio = (
        1 + integrate.quad(density, 0, end, points=bends, epsabs=1e-5, epsrel=1e-5, limit=200)[0]
    )
    return min(0.0, log_least + math.log(min(ratio, len(spectra))))


def _quantile(log_p: float, eigenvalues: np.ndarray) -> float:
    largest = eigenvalues.max()
    low = 0.99 * largest * chi2_of_log_tail(log_p)
    high = (
        eigenvalues.sum() + 2 * math.sqrt(-log_p * eigenvalues @ eigenvalues) - 2 * largest * log_p
    )
    return optimize.brentq(
        lambda q: log_mixture_tail(q, eigenvalues) - log_p, low, high, xtol=1e-10 * low, rtol=1e-10
    )
