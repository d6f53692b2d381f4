"""Tail probabilities of weighted chi-square sums, as logarithms and exact at any depth.

With K(s) = -sum(log(1 - 2 lambda s)) / 2, the tail beyond q is the imaginary part of the integral
of exp(K(s) - sq) / (pi s) along a ray from the real axis. The ray starts at the integrand's saddle
point c, whose height is factored out, so that nothing cancels or underflows.
"""

import cmath
import math

import numpy as np
from numba import njit
from scipy.special import log_ndtr, ndtri_exp

NEGLIGIBLE_EIGENVALUE = 1e-12
RAY = cmath.exp(1j * math.radians(75))
NODES, NODE_WEIGHTS = np.polynomial.legendre.leggauss(20)
PANEL_GROWTH = 1.4
LOG_2 = math.log(2)


def log_chi2_tail(statistic: float) -> float:
    """The tail of a chi-square with one degree of freedom."""
    return min(0.0, LOG_2 + float(log_ndtr(-math.sqrt(statistic))))


def chi2_of_log_tail(log_p: float) -> float:
    return float(ndtri_exp(log_p - LOG_2)) ** 2


def log_mixture_tail(statistic: float, eigenvalues: np.ndarray) -> float:
    """log P(sum of eigenvalue x chi-square(1) > statistic)."""
    largest = eigenvalues.max()
    kept = eigenvalues[eigenvalues > NEGLIGIBLE_EIGENVALUE * largest] / largest
    if len(kept) == 1:
        return log_chi2_tail(statistic / largest)
    return _contour(statistic / largest, kept)


@njit(cache=True)
def _saddle_point(q: float, eigenvalues: np.ndarray) -> float:
    """The c in (0, 1/2) with K'(c) = q + 1/c. The integral is exact for any c near to it."""
    low, high = 0.0, 0.5
    for _ in range(60):
        c = (low + high) / 2
        slope = 0.0
        for eigenvalue in eigenvalues:
            slope += eigenvalue / (1 - 2 * eigenvalue * c)
        if slope > q + 1 / c:
            high = c
        else:
            low = c
        if high - low < 1e-4 * min(low, 0.5 - high):
            break
    return c


@njit(cache=True)
def _log_product(rates: np.ndarray, step: complex) -> complex:
    """sum(log(1 - rate x step)) from a single logarithm, for a step in the upper half plane."""
    product, total = 1 + 0j, 0j
    for rate in rates:
        was_below = product.imag < 0
        product *= 1 - rate * step
        # Each factor turns the product clockwise by less than pi, so this counts full turns.
        if was_below and product.imag >= 0:
            total -= 2j * math.pi
        size = abs(product.real) + abs(product.imag)
        if not 1e-100 < size < 1e100:
            product /= size
            total += math.log(size)
    return total + cmath.log(product)


@njit(cache=True)
def _contour(q: float, eigenvalues: np.ndarray) -> float:
    # Below these bounds the lower tail is under 1e-16 (the second is Laurent and Massart's).
    if q <= 1e-32 or q < eigenvalues.sum() - 2 * math.sqrt(37 * (eigenvalues**2).sum()):
        return 0.0
    c = _saddle_point(q, eigenvalues)
    rates = 2 * eigenvalues / (1 - 2 * eigenvalues * c)
    log_height = -0.5 * np.log1p(-2 * eigenvalues * c).sum() - c * q
    start, width = 0.0, 1.5 / math.sqrt((rates**2).sum() / 2 + 1 / c**2)
    integral = 0.0
    for _ in range(400):
        panel, magnitude = 0j, 0.0
        for index in range(len(NODES)):
            step = RAY * (start + width * (NODES[index] + 1) / 2)
            term = cmath.exp(-0.5 * _log_product(rates, step) - q * step) / (c + step)
            panel += NODE_WEIGHTS[index] * term
            magnitude += NODE_WEIGHTS[index] * (abs(term.real) + abs(term.imag))
        integral += (RAY * panel).imag * width / 2
        if magnitude * width < 1e-13 * abs(integral):
            break
        start += width
        width *= PANEL_GROWTH
    return min(0.0, log_height + math.log(integral / math.pi))
