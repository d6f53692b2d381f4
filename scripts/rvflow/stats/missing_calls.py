"""The people of a design who have missing calls and nothing else.

In a biobank they outnumber the carriers many times. Each of their entries is one value for its
variant, so a design needs only each variant's sums over them, and the pairs that one person has.
"""

from typing import NamedTuple

import numpy as np

from rvflow.runtime.compiled import compiled
from rvflow.stats.null import NullModel

Sums = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # Z'r, Z'DZ, its diagonal and Z'DX


class ByVariant(NamedTuple):
    """For each variant, sums over the people whose call is missing."""

    residuals: np.ndarray
    n_analysed: np.ndarray
    weights: np.ndarray
    covariates: np.ndarray  # variants x covariates, weighted


class MissingCalls:
    """The missing calls of people who carry nothing in a design.

    Person `samples[i]` lacks the calls of `variants[offsets[i]:offsets[i + 1]]`.
    """

    def __init__(
        self, samples: np.ndarray, offsets: np.ndarray, variants: np.ndarray, n_variants: int
    ) -> None:
        self.rows, self._n_variants = (samples, offsets, variants), n_variants
        sizes = np.diff(offsets)
        self._entries = np.repeat(samples.astype(np.uint32), sizes), variants.astype(np.uint32)
        self._with_pairs = _rows_with_pairs(*self.rows)
        self._latest: tuple[NullModel, ByVariant] | None = None
        self._of_everyone: tuple[np.ndarray, ByVariant] | None = None

    def by_variant(self, null: NullModel) -> ByVariant:
        """Return each variant's sums under this null model. The latest result is cached."""
        if self._latest is None or self._latest[0] is not null:
            self._latest = null, self._summed(null)
        return self._latest[1]

    def add_to(self, sums: Sums, null: NullModel, targets: np.ndarray, values: np.ndarray) -> None:
        """Add these people's part to the `sums` of a design, in place.

        A missing call of variant i puts `values[i]` in column `targets[i]`.
        """
        totals = self.by_variant(null)
        _add_variants(*sums, totals.residuals, totals.weights, totals.covariates, targets, values)
        _add_pairs(sums[1], sums[2], *self._with_pairs, null.weights, targets, values)

    def _summed(self, null: NullModel) -> ByVariant:
        """Compute each variant's sums.

        Where most people have a weight of 1, it is quicker to subtract the others from a sum over
        everyone, which traits share.
        """
        from_everyone = not null.binary and 2 * null.n > len(null.analysed)
        totals = self._zeros(null)
        if from_everyone:
            if self._of_everyone is None or self._of_everyone[0] is not null.covariates:
                _add_people(*self._entries, null.covariates, None, 1.0, *totals[1:])
                self._of_everyone = null.covariates, totals
            totals = ByVariant(*(total.copy() for total in self._of_everyone[1]))
        others = _sum_and_pick(
            *self._entries, null.residuals, null.analysed, not from_everyone, totals.residuals
        )
        if from_everyone:
            _add_people(*others, null.covariates, None, -1.0, *totals[1:])
        else:
            _add_people(*others, null.covariates, null.weights, 1.0, *totals[1:])
        return totals

    def _zeros(self, null: NullModel) -> ByVariant:
        n, n_covariates = self._n_variants, null.covariates.shape[1]
        return ByVariant(np.zeros(n), np.zeros(n), np.zeros(n), np.zeros((n, n_covariates)))


@compiled()
def _rows_with_pairs(
    samples: np.ndarray, offsets: np.ndarray, variants: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    people, ends = np.empty(len(samples), np.uint32), np.zeros(len(offsets), np.int64)
    kept, n_rows, n_kept = np.empty(len(variants), np.uint32), 0, 0
    for row in range(len(samples)):
        if offsets[row + 1] - offsets[row] > 1:
            for entry in range(offsets[row], offsets[row + 1]):
                kept[n_kept] = variants[entry]
                n_kept += 1
            people[n_rows], ends[n_rows + 1] = samples[row], n_kept
            n_rows += 1
    return people[:n_rows], ends[: n_rows + 1], kept[:n_kept]


@compiled()
def _sum_and_pick(
    people: np.ndarray,
    variants: np.ndarray,
    residuals: np.ndarray,
    analysed: np.ndarray,
    wanted: bool,
    totals: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Add the residuals to `totals`, and return the entries whose `analysed` equals `wanted`."""
    picked_people, picked_variants, n = np.empty_like(people), np.empty_like(variants), 0
    for entry in range(len(people)):
        person, variant = people[entry], variants[entry]
        totals[variant] += residuals[person]
        picked_people[n], picked_variants[n] = person, variant
        n += analysed[person] == wanted  # without a branch, which no processor could predict
    return picked_people[:n], picked_variants[:n]


@compiled(fastmath={"contract"})
def _add_people(
    people: np.ndarray,
    variants: np.ndarray,
    covariates: np.ndarray,
    weights: np.ndarray | None,
    sign: float,
    counts: np.ndarray,
    total_weights: np.ndarray,
    totals: np.ndarray,
) -> None:
    for entry in range(len(people)):
        person, variant = people[entry], variants[entry]
        weight = sign if weights is None else weights[person]
        counts[variant] += sign
        total_weights[variant] += weight
        total, of_person = totals[variant], covariates[person]
        for covariate in range(len(of_person)):
            total[covariate] += weight * of_person[covariate]


@compiled()
def _add_variants(
    u: np.ndarray,
    v: np.ndarray,
    raw_variances: np.ndarray,
    zdx: np.ndarray,
    residuals: np.ndarray,
    weights: np.ndarray,
    covariates: np.ndarray,
    targets: np.ndarray,
    values: np.ndarray,
) -> None:
    for variant in range(len(values)):
        value = values[variant]
        if value != 0:
            column, square = targets[variant], value * value * weights[variant]
            u[column] += value * residuals[variant]
            raw_variances[column] += square
            if len(v):
                v[column, column] += square
            for covariate in range(zdx.shape[1]):
                zdx[column, covariate] += value * covariates[variant, covariate]


@compiled(fastmath={"contract"})
def _add_pairs(
    v: np.ndarray,
    raw_variances: np.ndarray,
    people: np.ndarray,
    offsets: np.ndarray,
    variants: np.ndarray,
    weights: np.ndarray,
    targets: np.ndarray,
    values: np.ndarray,
) -> None:
    """Add the product of each two missing calls of one person to Z'DZ and to its diagonal."""
    if len(raw_variances) == 1:
        total = 0.0
        for row in range(len(people)):
            earlier = products = 0.0
            for entry in range(offsets[row], offsets[row + 1]):
                products += earlier * values[variants[entry]]
                earlier += values[variants[entry]]
            total += 2 * products * weights[people[row]]
        raw_variances[0] += total
        if len(v):
            v[0, 0] += total
        return
    used = np.empty(len(values), np.uint32)
    for row in range(len(people)):
        n = 0
        for entry in range(offsets[row], offsets[row + 1]):
            used[n] = variants[entry]
            n += values[variants[entry]] != 0
        for first in range(1, n):
            one, weighted = targets[used[first]], values[used[first]] * weights[people[row]]
            for second in range(first):
                other, product = targets[used[second]], weighted * values[used[second]]
                if one == other:
                    raw_variances[one] += 2 * product
                if len(v):
                    v[one, other] += product
                    v[other, one] += product
