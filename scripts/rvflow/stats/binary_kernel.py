"""The null distribution of a kernel statistic for a binary trait.

With few cases, a rare variant's score counts a handful of them and is nothing like normal. The
sum of many such squares has a far heavier tail than the chi-square mixture, even when no single
score is extreme. So people are put in groups by the column that they add most to. The groups are
independent: each one's distribution follows from its members' risks, and the squares are convolved.
Groups that are tangled with each other, as by LD, are taken as one cluster. The dependence that
remains is slight, and enters by moving the statistic to where it would be as extreme for
independent normal scores.
"""

import math

import numpy as np
from scipy import sparse
from scipy.optimize import brentq

from rvflow.runtime.compiled import compiled
from rvflow.stats.binary import BinaryScore
from rvflow.stats.binary_clusters import squared_lengths, tangled_clusters
from rvflow.stats.design import Design, as_matrix, from_rows, weighted_sum, with_every_row
from rvflow.stats.null import NullModel
from rvflow.stats.score import Score, score
from rvflow.stats.tails import log_mixture_tail

LEVELS = 8  # steps to a column's largest value; counts of 1 and 2 fall on them exactly
BINS = 512
TIE_WIDTH = 0.03  # of the largest square: outcomes this near to the observed one count half
SMALLEST_P = 1e-300
LOG_CLUSTERS_BELOW = math.log(0.01)  # a larger normal p-value is not worth their cost


def binary_kernel_log_p(
    null: NullModel, design: Design, scored: Score, weights: np.ndarray, normal_log_p: float
) -> float:
    """Return the log p-value of sum((weights x U)^2), without taking the scores U as normal.

    `weights` has one value for each column, and `normal_log_p` is what normal scores would give.
    """
    design, statistic = with_every_row(design), float(weights**2 @ scored.u**2)
    weights = weights * (scored.variances > 0)
    leaders, lengths = _one_entry_each(*design[1:4], weights, scored.variances)
    groups = Design(design.samples, np.arange(len(leaders) + 1), leaders, lengths, design.n_columns)
    u, _, variances, _ = score(null, groups, with_covariance=False)
    if np.count_nonzero(variances) == 1 and math.isclose(u @ u, statistic, rel_tol=1e-7):
        column = weighted_sum(groups, 1.0 * (variances > 0))  # the columns are all one
        return BinaryScore(null, column, score(null, column)).log_p()
    clusters, risks, spectra = [], null.risks(design.samples), []
    if normal_log_p < LOG_CLUSTERS_BELOW and len(design.values) > len(leaders):
        z = sparse.csr_array(as_matrix(design) * weights)
        for rows in tangled_clusters(z, null.weights[design.samples], leaders, lengths):
            entries = z[rows]
            entries = entries[:, np.unique(entries.indices)]
            spectra.append(
                np.linalg.eigvalsh(score(null, from_rows(design.samples[rows], entries)).v)
            )
            clusters.append((entries.toarray(), risks[rows]))
            variances[leaders[rows]] = 0
    spectrum = np.concatenate([variances, *spectra])
    if not (spectrum > 0).any():  # everyone carries, and the intercept explains that
        return normal_log_p
    statistic = _if_independent(statistic, spectrum[spectrum > 0], normal_log_p)
    tie_width = max(TIE_WIDTH * min(float((u**2).max()), statistic), statistic / BINS)
    width, order = (statistic + tie_width) / BINS, np.argsort(leaders, kind="stable")
    offsets = np.searchsorted(leaders[order], np.arange(design.n_columns + 1))
    chances = _of_groups(offsets, lengths[order], risks[order], variances, width)
    for cluster in clusters:
        chances = _convolve(chances, *squared_lengths(*cluster, statistic), width)
    ramp = (np.arange(BINS + 1) * width - statistic + tie_width) / (2 * tie_width)
    p = chances @ np.clip(ramp, 0, 1)
    # No p-value is less than the chance of the very outcome seen among the carriers.
    log_seen = np.log1p(-np.abs(null.residuals[design.samples])).sum()
    return min(0.0, max(math.log(max(p, SMALLEST_P)), log_seen - math.log(2)))


@compiled()
def _one_entry_each(
    offsets: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    variances: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's leading column, and the row's length with the sign that it has there."""
    leaders, lengths = np.zeros(len(offsets) - 1, np.int64), np.zeros(len(offsets) - 1)
    for row in range(len(leaders)):
        greatest_pull = sign = 0.0
        for entry in range(offsets[row], offsets[row + 1]):
            column = columns[entry]
            value = values[entry] * weights[column]
            lengths[row] += value * value
            pull = (value * weights[column]) ** 2 * variances[column]
            if pull > greatest_pull * (1 + 1e-9):
                leaders[row], greatest_pull, sign = column, pull, np.sign(value)
        lengths[row] = sign * math.sqrt(lengths[row])
    return leaders, lengths


def _if_independent(statistic: float, variances: np.ndarray, log_p: float) -> float:
    """Return the statistic that has `log_p` for independent normal scores of these variances."""

    def excess(log_ratio: float) -> float:
        return log_mixture_tail(statistic * math.exp(log_ratio), variances) - log_p

    return statistic * math.exp(brentq(excess, -12, 12, xtol=1e-5))


@compiled()
def _sum_of_steps(steps: np.ndarray, risks: np.ndarray) -> tuple[np.ndarray, int]:
    """Return the chances of each sum of the cases' steps, and the sum that the first belongs to."""
    lowest = steps[steps < 0].sum()
    chances = np.zeros(np.abs(steps).sum() + 1)
    start = stop = -lowest
    chances[start] = 1.0
    for person in range(len(steps)):
        step, risk = steps[person], risks[person]
        if step > 0:
            for place in range(stop, start - 1, -1):
                chances[place + step] += risk * chances[place]
                chances[place] *= 1 - risk
            stop += step
        elif step < 0:
            for place in range(start, stop + 1):
                chances[place + step] += risk * chances[place]
                chances[place] *= 1 - risk
            start += step
        while chances[stop] < SMALLEST_P:
            chances[stop] = 0.0
            stop -= 1
        while chances[start] < SMALLEST_P:
            chances[start] = 0.0
            start += 1
    return chances[start : stop + 1], lowest + start


@compiled()
def _column(
    values: np.ndarray, risks: np.ndarray, variance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the squares that a column's score can take, and their chances."""
    weights = risks * (1 - risks)
    values = values * (weights > 0)
    steps = np.rint(values * LEVELS / np.abs(values).max()).astype(np.int64)
    divisor = 0
    for step in steps:
        divisor = math.gcd(divisor, step)
    steps //= divisor
    chances, first = _sum_of_steps(steps, risks)
    raw_variance = (weights * values**2).sum()
    unit = math.sqrt(raw_variance / (weights * steps**2).sum())
    squares = (unit * (first + np.arange(len(chances)) - (risks * steps).sum())) ** 2
    # Fitting the covariates narrows the distribution, as fixing the margins of a table does.
    narrowing = max(1 / variance - 1 / raw_variance, 0.0) / 2
    chances = chances * np.exp(-narrowing * (squares - squares.min()))
    return squares, chances / chances.sum()


@compiled()
def _of_groups(
    offsets: np.ndarray, values: np.ndarray, risks: np.ndarray, variances: np.ndarray, width: float
) -> np.ndarray:
    """Return the chances of the sum of squares, in bins of `width`. The last holds all beyond."""
    total = np.zeros(BINS + 1)
    total[0] = 1.0
    for group in np.flatnonzero(variances):
        span = slice(offsets[group], offsets[group + 1])
        squares, chances = _column(values[span], risks[span], variances[group])
        total = _convolve(total, squares, chances, width)
    return total


@compiled(fastmath={"contract"})
def _convolve(
    total: np.ndarray, squares: np.ndarray, chances: np.ndarray, width: float
) -> np.ndarray:
    """Return the binned distribution `total` with one more independent square added.

    Only positive numbers are added, so that a tiny p-value keeps its relative precision.
    """
    binned = np.zeros(BINS + 2)
    for index in range(len(squares)):
        place = min(squares[index] / width, BINS)
        binned[int(place)] += chances[index] * (1 - place % 1)
        binned[int(place) + 1] += chances[index] * (place % 1)
    from_top, convolved = np.cumsum(total[::-1]), np.zeros(BINS + 1)
    for shift in np.flatnonzero(binned):
        for lower in range(BINS - shift):
            convolved[lower + shift] += binned[shift] * total[lower]
        convolved[BINS] += binned[shift] * from_top[shift]
    return convolved
