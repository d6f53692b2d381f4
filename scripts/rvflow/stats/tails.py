"""Tail probabilities, as logarithms and exact at any depth.

For a weighted chi-square sum with K(s) = -sum(log(1 - 2 lambda s)) / 2, the tail beyond q is the
imaginary part of the integral of exp(K(s) - sq) / (pi s) along a ray from the real axis. The ray
starts at the integrand's saddle point c, whose height is factored out, so that nothing cancels or
underflows.
"""

import cmath
import math

import numpy as np
from scipy.special import betaln, gammaincc, gammaln, hyperu, log_ndtr, ndtri_exp, stdtr

from rvflow.runtime.compiled import compiled

NEGLIGIBLE_EIGENVALUE = 1e-12
RAY = cmath.exp(1j * math.radians(75))
NODES, NODE_WEIGHTS = np.polynomial.legendre.leggauss(20)
PANEL_GROWTH = 1.4
LOG_2 = math.log(2)
NEAR_UNDERFLOW = 1e-280
LOG_OF_NOTHING = -37.0  # a lower tail this small leaves the upper one at 1
NO_TERMS = np.empty((0, 3))


def log_chi2_tail(statistic: float) -> float:
    """Return the log upper tail of a chi-square with one degree of freedom."""
    return min(0.0, LOG_2 + float(log_ndtr(-math.sqrt(statistic))))


def chi2_of_log_tail(log_p: float) -> float:
    """Return the statistic whose `log_chi2_tail` is `log_p`."""
    return float(ndtri_exp(log_p - LOG_2)) ** 2


def log_gamma_tail(values: np.ndarray, shape: float) -> np.ndarray:
    """Return each value's log upper tail in a gamma distribution of this shape and scale 1."""
    tails = gammaincc(shape, values)
    logs, deep = np.log(np.maximum(tails, NEAR_UNDERFLOW)), tails < NEAR_UNDERFLOW
    logs[deep] = np.log(hyperu(1 - shape, 1 - shape, values[deep])) - values[deep] - gammaln(shape)
    return logs


def log_t_tail(chi2: float, dof: int) -> float:
    """Return the log p-value of the two-sided t test of a column with the score statistic `chi2`.

    `dof` is the null model's residual degrees of freedom.
    """
    nu, explained = dof - 1, min(chi2 / dof, 1 - 1e-15)
    tail = 2 * stdtr(nu, -math.sqrt(nu * explained / (1 - explained)))
    if tail > NEAR_UNDERFLOW:
        return min(0.0, math.log(tail))
    orders = np.arange(8)  # of the incomplete beta function's series in 1 / t^2
    series = np.cumprod((orders + 0.5) / (nu / 2 + 1 + orders) * (1 - 1 / explained)).sum()
    front = nu / 2 * math.log1p(-explained) - math.log(explained) / 2
    return front - math.log(nu / 2) - betaln(nu / 2, 0.5) + math.log1p(series)


def log_mixture_tail(
    statistic: float, eigenvalues: np.ndarray, terms: np.ndarray = NO_TERMS
) -> float:
    """Return log P(sum of eigenvalue x chi-square(1) > statistic).

    A row (lambda, d, m) of `terms` adds d degrees of freedom at lambda, and a squared mean m.
    """
    return _mixture_tail(float(statistic), np.ascontiguousarray(eigenvalues), terms)


@compiled()
def log_kernel_tails(statistics: np.ndarray, weights: np.ndarray, v: np.ndarray) -> np.ndarray:
    """Return the log tail of sum((weights x U)^2) at each statistic, for U with covariance v.

    `weights` is statistics x columns. The result is NaN where the sum cannot vary.
    """
    log_p = np.full(len(weights), np.nan)
    for row in range(len(weights)):
        used = np.flatnonzero(weights[row] * np.diag(v))
        weighted = np.empty((len(used), len(used)))
        for i, first in enumerate(used):
            for j, second in enumerate(used):
                weighted[i, j] = weights[row, first] * weights[row, second] * v[first, second]
        if len(used):
            eigenvalues = np.linalg.eigvalsh(weighted)
            log_p[row] = _mixture_tail(statistics[row], eigenvalues, np.empty((0, 3)))
    return log_p


@compiled()
def _mixture_tail(statistic: float, eigenvalues: np.ndarray, terms: np.ndarray) -> float:
    largest = max(eigenvalues.max(), terms[:, 0].max() if len(terms) else 0.0)
    kept = eigenvalues[eigenvalues > NEGLIGIBLE_EIGENVALUE * largest] / largest
    q = statistic / largest
    if len(kept) == 1 and len(terms) == 0 and 0 <= q < 1000:
        return math.log(math.erfc(math.sqrt(q / 2)))
    scaled = terms / np.array([largest, 1.0, largest])
    return 0.0 if _always_exceeds(q, kept, scaled) else _contour(q, kept, scaled)


@compiled()
def _log_height(s: float, q: float, eigenvalues: np.ndarray, terms: np.ndarray) -> float:
    """Return K(s) - sq, for a real s."""
    total = 0.0
    for eigenvalue in eigenvalues:
        total -= 0.5 * math.log1p(-2 * eigenvalue * s)
    total -= s * q
    for scale, dof, mean in terms:
        total += s * mean / (1 - 2 * scale * s) - dof / 2 * math.log1p(-2 * scale * s)
    return total


@compiled()
def _always_exceeds(q: float, eigenvalues: np.ndarray, terms: np.ndarray) -> bool:
    if len(terms) == 0:  # Laurent and Massart's bound
        total = squares = 0.0
        for eigenvalue in eigenvalues:
            total, squares = total + eigenvalue, squares + eigenvalue**2
        return q <= 1e-32 or q < total - 2 * math.sqrt(-LOG_OF_NOTHING * squares)
    s, least = -1e-3, 0.0
    for _ in range(200):  # Chernoff's
        bound = _log_height(s, q, eigenvalues, terms)
        if not LOG_OF_NOTHING <= bound < least:
            break
        s, least = 1.5 * s, bound
    return bound < LOG_OF_NOTHING


@compiled(fastmath=True)
def _saddle_point(q: float, eigenvalues: np.ndarray, terms: np.ndarray) -> float:
    """Find the c in (0, 1/2) with K'(c) = q + 1/c. The integral is exact for any c near to it."""
    low, high = 0.0, 0.5
    for _ in range(60):
        c = (low + high) / 2
        slope = 0.0
        for eigenvalue in eigenvalues:
            slope += eigenvalue / (1 - 2 * eigenvalue * c)
        for scale, dof, mean in terms:
            slope += (dof * scale + mean / (1 - 2 * scale * c)) / (1 - 2 * scale * c)
        if slope > q + 1 / c:
            high = c
        else:
            low = c
        if high - low < 1e-4 * min(low, 0.5 - high):
            break
    return c


@compiled(fastmath={"contract"})
def _log_products(rates: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Return sum(log(1 - rate x step)) at steps along the ray, each from a single logarithm."""
    n = len(distances)
    real, imaginary, turns, log_sizes = np.zeros(n), np.zeros(n), np.zeros(n), np.zeros(n)
    real[:] = 1.0
    # A factor's size lies between 0.96 and this, so the product needs rescaling only so often.
    stride = max(1, int(500 / math.log(8 + max(rates) * distances[-1])))
    for index, rate in enumerate(rates):
        for node in range(n):
            a, b, step = real[node], imaginary[node], distances[node]
            x, y = 1 - rate * (RAY.real * step), -rate * (RAY.imag * step)
            real[node], imaginary[node] = a * x - b * y, a * y + b * x
            # Each factor turns the product clockwise by less than pi, so this counts full turns.
            turns[node] += (b < 0) & (imaginary[node] >= 0)
        if (index + 1) % stride == 0:
            for node in range(n):
                size = abs(real[node]) + abs(imaginary[node])
                real[node] /= size
                imaginary[node] /= size
                log_sizes[node] += math.log(size)
    logs = np.empty(n, np.complex128)
    for node in range(n):
        x, y = real[node], imaginary[node]
        angle = math.atan2(y, x) - 2 * math.pi * turns[node]
        logs[node] = complex(math.log(math.hypot(x, y)) + log_sizes[node], angle)
    return logs


@compiled()
def _contour(q: float, eigenvalues: np.ndarray, terms: np.ndarray) -> float:
    c = _saddle_point(q, eigenvalues, terms)
    rates = 2 * eigenvalues / (1 - 2 * eigenvalues * c)
    tilts = 1 / (1 - 2 * terms[:, 0] * c)
    term_rates, dofs, means = 2 * terms[:, 0] * tilts, terms[:, 1], terms[:, 2] * tilts**2
    curvature = (rates**2).sum() / 2 + (dofs * term_rates**2 / 2 + 2 * means * term_rates).sum()
    start, width = 0.0, 1.5 / math.sqrt(curvature + 1 / c**2)
    integral = 0.0
    for _ in range(400):
        distances = start + width * (NODES + 1) / 2
        log_products = _log_products(rates, distances)
        panel, magnitude = 0j, 0.0
        for node in range(len(NODES)):
            step = RAY * distances[node]
            exponent = -0.5 * log_products[node] - q * step
            for term in range(len(terms)):
                factor = 1 - term_rates[term] * step
                exponent += means[term] * step / factor
                if dofs[term]:
                    exponent -= dofs[term] / 2 * cmath.log(factor)
            value = NODE_WEIGHTS[node] * cmath.exp(exponent) / (c + step)
            panel += value
            magnitude += abs(value.real) + abs(value.imag)
        integral += (RAY * panel).imag * width / 2
        if magnitude * width < 1e-13 * abs(integral):
            break
        start += width
        width *= PANEL_GROWTH
    return min(0.0, _log_height(c, q, eigenvalues, terms) + math.log(integral / math.pi))
