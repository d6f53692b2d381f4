"""Millions of null tests, of which the engine runs the extreme ones and a sample of the rest.

A draw is a null trait with the people rotated against their genotypes. Plain score statistics rank
each mask's draws, and each draw that the engine runs is weighted by the number that it stands for.
"""

import copy
from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.special import expit

from rvflow.association.engine import Carriers
from rvflow.association.methods.monti import FunctionalMask, kernel_design
from rvflow.stats.design import as_matrix
from rvflow.stats.null import NullModel, fit_null
from rvflow.stats.ranks import rank_normalize

KINDS = ["quantitative", "log-normal", "90% zeros", "10% cases", "1% cases"]
N_TRAITS = 32
# Every draw is run that any one statistic puts among this fraction of the highest, or this many.
TOP_FRACTION, TOP_COUNT = 6e-5, 4
# The fraction of draws down to which each further stratum reaches, and the fraction of it to run.
STRATA = [(1e-2, 1e-2), (0.1, 1e-3), (1.0, 1e-4)]
COUNT_CLASSES = [0, 1, 10, 30, np.inf]


def null_model(kind: str, covariates: np.ndarray, rng: np.random.Generator) -> NullModel:
    n = len(covariates)
    explained = covariates[:, 1:] @ rng.normal(size=covariates.shape[1] - 1)
    explained *= 0.5 / explained.std()
    values = explained + rng.normal(size=n)
    if binary := kind.endswith("cases"):
        fraction = float(kind.partition("%")[0]) / 100
        values = 1.0 * (rng.random(n) < expit(explained - 0.12 + np.log(fraction / (1 - fraction))))
    values[rng.random(n) < 0.05] = np.nan
    if kind == "log-normal":
        values = np.exp(values)
    elif kind == "90% zeros":
        values = rank_normalize(np.maximum(values, np.nanquantile(values, 0.9)))
    elif kind == "quantitative":
        values = rank_normalize(values)
    return fit_null(covariates, values, binary)


class Rotations:
    def __init__(self, kind: str, covariates: np.ndarray, rng: np.random.Generator) -> None:
        self.n, self._rng = len(covariates), rng
        self.nulls = [null_model(kind, covariates, rng) for _ in range(N_TRAITS)]
        # With every array laid down twice, a rotation is a view.
        shared = {"covariates": np.concatenate([covariates] * 2)}
        self._twice = [
            shared | {n: np.tile(getattr(null, n), 2) for n in ("analysed", "residuals", "weights")}
            for null in self.nulls
        ]
        standard = [doubled["residuals"] / doubled["residuals"].std() for doubled in self._twice]
        self._residuals = np.column_stack(standard).astype(np.float32)
        self.corrected = sum(not null.is_normal for null in self.nulls)

    def null(self, trait: int, shift: int) -> NullModel:
        rotated = copy.copy(self.nulls[trait])
        vars(rotated).update({n: a[shift : shift + self.n] for n, a in self._twice[trait].items()})
        if strata := rotated.skewed_residuals:
            vars(rotated)["skewed_residuals"] = strata._replace(
                of_person=np.roll(strata.of_person, -shift)
            )
        return rotated

    def sample(self, mask, n_draws: int) -> Iterator[tuple[NullModel, float]]:
        """Null models for one mask, each with its weight. The weights add up to `n_draws` or more."""
        shifts = self._rng.choice(self.n, -(-n_draws // N_TRAITS), replace=False)
        total = len(shifts) * N_TRAITS
        ranks = np.full(total, np.inf)
        for statistic in self._statistics(mask, shifts):
            order = np.argsort(-statistic.ravel())
            ranks[order] = np.minimum(ranks[order], np.arange(total))
        order, start = np.argsort(ranks, kind="stable"), 0
        top = np.mean(ranks < max(TOP_COUNT, TOP_FRACTION * total))
        for reach, rate in [(top, 1.0), *STRATA]:
            stratum = order[start : (start := max(start, round(reach * total)))]
            chosen = self._rng.choice(stratum, int(np.ceil(rate * len(stratum))), replace=False)
            for draw in chosen:
                yield (
                    self.null(draw % N_TRAITS, shifts[draw // N_TRAITS]),
                    len(stratum) / len(chosen),
                )

    def _scores(self, design, shifts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Shifts x columns x traits, and each column's sum of squares."""
        rows = as_matrix(design._replace(values=np.nan_to_num(design.values))).tocoo()
        places = rows.col, design.samples[rows.row]
        z = sparse.csr_array((rows.data.astype(np.float32), places), (design.n_columns, self.n))
        u = np.array([z @ self._residuals[shift : shift + self.n] for shift in shifts])
        return u, (z * z).sum(axis=1)

    def _statistics(self, mask, shifts: np.ndarray) -> Iterator[np.ndarray]:
        u, counts = self._scores(mask.genotypes, shifts)
        squares, weights = u * u, np.atleast_2d(mask.weights).astype(np.float32)
        for weighting in weights:
            yield np.abs(weighting @ u)
        if isinstance(mask, FunctionalMask):
            u, counts = self._scores(
                kernel_design(mask, Carriers(mask.genotypes, self.nulls[0])), shifts
            )
            squares = u * u
            yield squares.sum(axis=1)
            if mask.follow_up and mask.follow_up.genotypes.n_columns:
                yield from self._statistics(mask.follow_up, shifts)
        else:
            yield from (weighting @ squares for weighting in weights)
            rare = counts <= 10
            merged = u[:, rare].sum(axis=1)
            yield np.abs(merged)
            yield merged**2 + squares[:, ~rare].sum(axis=1)
        standard = squares / np.maximum(counts, 1e-9).astype(np.float32)[:, None]
        yield standard.sum(axis=1)
        classes = np.searchsorted(COUNT_CLASSES, counts)
        yield from (
            standard[:, classes == count_class].max(axis=1) for count_class in np.unique(classes)
        )
