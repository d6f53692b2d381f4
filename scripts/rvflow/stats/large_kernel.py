"""Kernel tests with thousands of columns, whose V is kept as sparse minus low rank.

The columns with the most variance give their eigenvalues. Two scaled chi-squares stand for the
rest, such that the statistic's first four cumulants are exact. That serves p-values of no interest.
A small one is worked out again from V's own largest eigenvalues, as many as it takes to settle.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from rvflow.stats.design import Design, as_matrix, with_every_row
from rvflow.stats.null import NullModel
from rvflow.stats.score import Score
from rvflow.stats.tails import log_mixture_tail

LEADING_COLUMNS = 500
LOG_EXACT_BELOW = math.log(1e-3)
FIRST_EIGENVALUES, COLUMNS_PER_EIGENVALUE = 200, 8
SETTLED = 1e-5  # the fraction of log p that halving the eigenvalues may change
FAINT = 1e-5  # a correlation


class SparseMinusLowRank(NamedTuple):
    """The symmetric matrix S - LR'."""

    s: sparse.csr_array
    left: np.ndarray
    right: np.ndarray

    def inner(self, other: "SparseMinusLowRank") -> float:
        """Return the sum of the two matrices' elementwise product."""
        low_rank = np.vdot(self.left.T @ other.left, self.right.T @ other.right)
        mixed = sum(np.vdot(b.left, a.s @ b.right) for a, b in [(self, other), (other, self)])
        both = self.s.data @ self.s.data if other is self else self.s.multiply(other.s).sum()
        return float(both - mixed + low_rank)

    def ever_more_eigenvalues(self) -> Iterator[np.ndarray]:
        """Yield the largest eigenvalues in ascending order, twice as many each time.

        It stops where finding them all would be quicker than Lanczos's method.
        """
        product = LinearOperator(self.s.shape, lambda x: self.s @ x - self.left @ (x @ self.right))
        n, start = FIRST_EIGENVALUES, np.random.default_rng(0).normal(size=len(self.left))
        with suppress(ArpackError):  # as when few eigenvalues are distinct
            while COLUMNS_PER_EIGENVALUE * n < len(start):
                found = eigsh(product, n, which="LA", v0=start, tol=1e-6, return_eigenvectors=False)
                yield np.sort(found)
                n *= 2

    def dense(self) -> np.ndarray:
        """Return the matrix as a dense array."""
        whole = self.s.toarray(order="F")
        return linalg.blas.dgemm(-1, self.left, self.right, 1, whole, trans_b=1, overwrite_c=1)


class LargeCovariance:
    """The covariance V of a design's scores, without forming its columns x columns array."""

    def __init__(self, null: NullModel, design: Design, score: Score) -> None:
        z = as_matrix(design := with_every_row(design))
        self._gram = sparse.csr_array(z.T * (null.weights[design.samples] / null.dispersion) @ z)
        self._explained = score.whitened / math.sqrt(null.dispersion)
        self._variances = score.variances

    def of_sums(self, weights: np.ndarray) -> np.ndarray:
        """Return w'Vw, the variance of the weighted sum of scores, for each row w of `weights`."""
        weights = weights * (self._variances > 0)
        explained = weights @ self._explained
        return (weights @ self._gram * weights).sum(axis=1) - (explained**2).sum(axis=1)

    def log_tail(self, statistic: float, weights: np.ndarray) -> float:
        """Return the log chance that sum((weights x U)^2) exceeds the statistic, for normal U."""
        variances = weights**2 * self._variances
        order = np.argsort(-variances, kind="stable")[: np.count_nonzero(variances)]
        scale = sparse.diags_array(weights[order] / math.sqrt(variances.max()))
        statistic /= variances.max()
        s, h = scale @ self._gram[order][:, order] @ scale, scale @ self._explained[order]
        whole, s = SparseMinusLowRank(s, h, h), _without_faint_links(s)
        v, head = SparseMinusLowRank(s, h, h), slice(LEADING_COLUMNS)
        eigenvalues = np.linalg.eigvalsh(s[head, head].toarray() - h[head] @ h[head].T)
        sh = s @ h
        v2 = SparseMinusLowRank(s @ s, np.hstack([sh, h]), np.hstack([h, sh - h @ (h.T @ h)]))
        sums = np.array([variances.sum() / variances.max(), v.inner(v), v2.inner(v), v2.inner(v2)])

        def given(leading: np.ndarray) -> float:
            rest = _two_chi_squares(sums - [(leading**k).sum() for k in (1, 2, 3, 4)])
            return math.nan if rest is None else log_mixture_tail(statistic, leading, rest)

        if (log_p := given(eigenvalues)) > LOG_EXACT_BELOW:
            return log_p
        for largest in v.ever_more_eigenvalues():
            log_p = given(largest)
            if abs(log_p - given(largest[len(largest) // 2 :])) < SETTLED * abs(log_p):
                return log_p
        exact = linalg.eigvalsh(whole.dense(), overwrite_a=True, check_finite=False)
        return log_mixture_tail(statistic, exact)


def _without_faint_links(s: sparse.csr_array) -> sparse.csr_array:
    """Drop the entries of S whose correlation is too faint to matter.

    Missing calls link nearly all columns in this way, and would fill the square of S.
    """
    links, sds = s.tocoo(), np.sqrt(s.diagonal())
    kept = np.abs(links.data) > FAINT * sds[links.row] * sds[links.col]
    if kept.all():
        return s
    return sparse.csr_array((links.data[kept], (links.row[kept], links.col[kept])), s.shape)


def _two_chi_squares(power_sums: np.ndarray) -> np.ndarray | None:
    """Return two terms for `log_mixture_tail` that match these sums of powers 1 to 4, or None.

    The sums are over the eigenvalues that the terms stand for. The method is Gauss's quadrature.
    """
    if power_sums.min() < 1e-9:
        return None
    mean, second, third = power_sums[1:] / power_sums[0]
    variance = max(second - mean**2, 1e-6 * mean**2)
    beyond = mean + (third - 3 * mean * second + 2 * mean**3) / variance
    scales, vectors = np.linalg.eigh([[mean, math.sqrt(variance)], [math.sqrt(variance), beyond]])
    if scales[0] <= 0:
        return None
    return np.column_stack([scales, power_sums[0] * vectors[0] ** 2 / scales, np.zeros(2)])
