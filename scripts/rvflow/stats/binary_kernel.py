"""The null distribution of a kernel statistic for a binary trait.

With few cases, a rare variant's score counts a handful of them and is nothing like normal. The
sum of many such squares has a far heavier tail than the chi-square mixture, even when no single
score is extreme. So each column's distribution is worked out from its carriers' risks, and the
squares are convolved. Correlation between columns, which is slight among rare variants, enters by
moving the statistic to where it would be as extreme for independent normal scores.
"""

import math

import numpy as np
from numba import njit
from scipy.optimize import brentq

from rvflow.stats.design import Design
from rvflow.stats.null import NullModel
from rvflow.stats.score import Score
from rvflow.stats.tails import log_mixture_tail

LEVELS = 8  # steps to a column's largest value; counts of 1 and 2 fall on them exactly
BINS = 512
TIE_WIDTH = 0.03  # of the largest square: outcomes this near to the observed one count half
SMALLEST_P = 1e-300


def binary_kernel_log_p(
    null: NullModel, design: Design, score: Score, normal_log_p: float
) -> float:
    variances = score.v.diagonal()
    statistic = _if_independent(float(score.u @ score.u), variances[variances > 0], normal_log_p)
    people = np.repeat(design.samples, np.diff(design.offsets))
    order = np.argsort(design.columns, kind="stable")
    offsets = np.searchsorted(design.columns[order], np.arange(design.n_columns + 1))
    tie_width = max(TIE_WIDTH * float((score.u**2).max()), statistic / BINS)
    risks = null.risks(people[order])
    p = _tail(offsets, design.values[order], risks, variances.copy(), statistic, tie_width)
    # No p-value is less than the chance of the very outcome seen among the carriers.
    log_seen = np.log1p(-np.abs(null.residuals[design.samples])).sum()
    return min(0.0, max(math.log(max(p, SMALLEST_P)), log_seen - math.log(2)))


def _if_independent(statistic: float, variances: np.ndarray, log_p: float) -> float:
    def excess(log_ratio: float) -> float:
        return log_mixture_tail(statistic * math.exp(log_ratio), variances) - log_p

    return statistic * math.exp(brentq(excess, -12, 12, xtol=1e-5))


@njit(cache=True)
def _sum_of_steps(steps: np.ndarray, risks: np.ndarray) -> tuple[np.ndarray, int]:
    """The distribution of the sum of the cases' steps, and the sum that its first place stands for."""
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


@njit(cache=True)
def _column(
    values: np.ndarray, risks: np.ndarray, variance: float
) -> tuple[np.ndarray, np.ndarray]:
    """The squares that a column's score can take, and their chances."""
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


@njit(cache=True, fastmath={"contract"})
def _tail(
    offsets: np.ndarray,
    values: np.ndarray,
    risks: np.ndarray,
    variances: np.ndarray,
    statistic: float,
    tie_width: float,
) -> float:
    """Only positive numbers are added, so that a tiny p-value keeps its relative precision."""
    width = (statistic + tie_width) / BINS
    total = np.zeros(BINS)
    total[0], beyond = 1.0, 0.0
    for column in np.flatnonzero(variances):
        span = slice(offsets[column], offsets[column + 1])
        squares, chances = _column(values[span], risks[span], variances[column])
        binned = np.zeros(BINS + 2)
        for index in range(len(squares)):
            place = min(squares[index] / width, BINS)
            binned[int(place)] += chances[index] * (1 - place % 1)
            binned[int(place) + 1] += chances[index] * (place % 1)
        from_top = np.cumsum(total[::-1])
        convolved = np.zeros(BINS)
        for shift in np.flatnonzero(binned):
            for lower in range(BINS - shift):
                convolved[lower + shift] += binned[shift] * total[lower]
            if shift > 0:
                beyond += binned[shift] * from_top[shift - 1]
        total = convolved
    ramp = (np.arange(BINS) * width - statistic + tie_width) / (2 * tie_width)
    return beyond + (total * np.maximum(ramp, 0.0)).sum()
