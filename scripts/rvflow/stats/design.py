"""Sparse design matrices, with a row only for the people who have an entry."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rvflow.runtime.compiled import compiled
from rvflow.stats.missing_calls import MissingCalls
from rvflow.stats.null import NullModel


class Apart(NamedTuple):
    """The missing calls of people who carry nothing, and so have no row in a design.

    `columns` and `values` have an item for each variant: its missing calls put that value in that
    column. The value is NaN until they are filled in.
    """

    calls: MissingCalls
    columns: np.ndarray
    values: np.ndarray


class Design(NamedTuple):
    """A sparse matrix of people x columns, such as a gene's genotypes or its weighted burden.

    Row i belongs to person `samples[i]`, and holds entries `offsets[i]` to `offsets[i + 1]` of
    `columns` and `values`. Among genotypes, a value is a minor allele count, or NaN for a missing
    call. Code that goes through the rows itself needs `with_every_row` first.
    """

    samples: np.ndarray
    offsets: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    n_columns: int
    apart: Apart | None = None


class Tally(NamedTuple):
    """Each column's allele count and missing calls, and the number of carriers in any column."""

    allele_count: np.ndarray
    n_missing: np.ndarray
    n_carriers: int


def from_columns(columns: sparse.csr_array, values: np.ndarray) -> Design:
    """Return the transpose of `columns` (variants x samples), with `values` as its entries."""
    # Sorting numbers is several times faster than finding their order.
    keys = np.sort(columns.indices.astype(np.int64) << 32 | np.arange(len(values)))
    samples, order = keys >> 32, keys & 0xFFFFFFFF
    column_of_entry = np.repeat(np.arange(columns.shape[0]), np.diff(columns.indptr))
    entries = column_of_entry[order], values[order].astype(np.float64)
    return _from_entries(samples, *entries, columns.shape[0])


def _from_entries(people: np.ndarray, columns: np.ndarray, values: np.ndarray, n: int) -> Design:
    """Build a design of n columns from entries in which each person's lie together."""
    is_edge = np.ones(len(people) + 1, bool)
    is_edge[1:-1] = people[1:] != people[:-1]
    offsets = np.flatnonzero(is_edge)
    return Design(people[offsets[:-1]], offsets, columns, values, n)


def single_column(samples: np.ndarray, values: np.ndarray) -> Design:
    """Return a design of one column, in which person `samples[i]` has `values[i]`."""
    offsets = np.arange(len(samples) + 1)
    columns = np.zeros(len(samples), np.int64)
    return Design(samples.astype(np.int64), offsets, columns, values.astype(np.float64), 1)


def select(design: Design, chosen: np.ndarray) -> Design:
    """Return the design of the columns where `chosen` is true."""
    targets = np.where(chosen, np.cumsum(chosen) - 1, -1)
    return regroup(design, targets, np.ones(len(chosen)), np.full(len(chosen), np.nan))


def split_by_group(design: Design, groups: np.ndarray) -> Iterator[tuple[np.ndarray, Design]]:
    """Yield the numbers of each group's columns, and the design of those columns.

    `groups` numbers each column's group, from 0. A column of group -1 is left out.
    """
    assert design.apart is None
    people, of_entry = np.repeat(design.samples, np.diff(design.offsets)), groups[design.columns]
    # NumPy sorts numbers of 16 bits or fewer in linear time.
    order = np.argsort(of_entry.astype(np.min_scalar_type(-len(groups) - 1)), kind="stable")
    edges = of_entry[order].searchsorted(np.arange(groups.max(initial=-1) + 2))
    for group, span in enumerate(pairwise(edges)):
        entries, members = order[slice(*span)], np.flatnonzero(groups == group)
        columns = members.searchsorted(design.columns[entries])
        yield members, _from_entries(people[entries], columns, design.values[entries], len(members))


def weighted_sum(design: Design, weights: np.ndarray, fill: np.ndarray | None = None) -> Design:
    """Return one column that holds each person's weighted sum of the design's columns.

    A missing call counts as its column's `fill`, or as 0 if none is given.
    """
    targets = np.where(weights != 0, 0, -1)
    return regroup(design, targets, weights, np.zeros(len(weights)) if fill is None else fill)


def weighted_columns(design: Design, weights: np.ndarray, fill: np.ndarray) -> Design:
    """Multiply each column by its weight, after replacing its missing calls with its `fill`."""
    return regroup(design, np.arange(len(weights)), weights, fill)


def weighted_max(design: Design, weights: np.ndarray) -> Design:
    """Return one column of each person's largest weighted entry. A missing call counts as 0."""
    targets = np.where(weights != 0, 0, -1)
    return regroup(design, targets, weights, np.zeros(len(weights)), use_max=True)


def as_carriers(genotypes: Design) -> Design:
    """Cap allele counts at 1, so that a homozygote counts once."""
    return genotypes._replace(values=np.minimum(genotypes.values, 1))


def regroup(
    design: Design,
    targets: np.ndarray,
    weights: np.ndarray,
    fill: np.ndarray,
    use_max: bool = False,
) -> Design:
    """Send each weighted column to its target column, or drop it if the target is -1.

    Entries that meet are added, or the largest is kept. `fill` replaces a column's missing calls.
    """
    n_columns = int(targets.max(initial=-1)) + 1
    apart = design.apart and _regrouped(design.apart, targets, weights, fill)
    if apart and use_max and np.bincount(apart.columns[apart.values != 0]).max() > 1:
        design, apart = with_every_row(design), None  # a maximum is no sum over variants
    rows = _regroup(*design[:4], n_columns, targets, weights, fill, use_max)
    return Design(*rows, n_columns, apart)


def _regrouped(
    apart: Apart, targets: np.ndarray, weights: np.ndarray, fill: np.ndarray
) -> Apart | None:
    old = apart.columns
    values = weights[old] * np.where(np.isnan(apart.values), fill[old], apart.values)
    values[targets[old] < 0] = 0
    return Apart(apart.calls, np.maximum(targets[old], 0), values) if values.any() else None


def with_missing_apart(genotypes: Design) -> Design:
    """Move the people who have only missing calls out of the rows, and into `apart`.

    The design means the same, but is far quicker to score for many traits if many calls are
    missing.
    """
    is_missing, n = np.isnan(genotypes.values), genotypes.n_columns
    if genotypes.apart or not is_missing.any():
        return genotypes
    has_call = np.zeros(len(genotypes.samples), bool)
    has_call[genotypes.offsets.searchsorted(np.flatnonzero(~is_missing), "right") - 1] = True
    calls = MissingCalls(*_rows_where(genotypes, ~has_call)[:3], n)
    apart = Apart(calls, np.arange(n), np.full(n, np.nan))
    return _rows_where(genotypes, has_call)._replace(apart=apart)


def _rows_where(design: Design, kept: np.ndarray) -> Design:
    sizes = np.diff(design.offsets)
    entries, offsets = np.repeat(kept, sizes), np.append(0, np.cumsum(sizes[kept]))
    rows = design.samples[kept], offsets, design.columns[entries], design.values[entries]
    return Design(*rows, design.n_columns)


def with_every_row(design: Design) -> Design:
    """Give the people in `apart` their rows again, after the others."""
    if design.apart is None:
        return design
    (calls, targets, values), n = design.apart, design.n_columns
    ones = np.ones(calls.rows[1][-1])
    samples, offsets, columns, values = _regroup(
        *calls.rows, ones, n, targets, values, values, False
    )
    return Design(
        np.concatenate([design.samples, samples]),
        np.concatenate([design.offsets, design.offsets[-1] + offsets[1:]]),
        np.concatenate([design.columns, columns]),
        np.concatenate([design.values, values]),
        n,
    )


def as_matrix(design: Design) -> sparse.csr_array:
    """Return the design as a SciPy matrix, with a row for each of `design.samples`."""
    assert design.apart is None
    shape = len(design.samples), design.n_columns
    return sparse.csr_array((design.values, design.columns, design.offsets), shape)


def as_vector(column: Design, n_people: int) -> np.ndarray:
    """Return a design of one column as a dense vector over all people."""
    column, values = with_every_row(column), np.zeros(n_people)
    values[column.samples] = column.values
    return values


def from_rows(samples: np.ndarray, rows: sparse.csr_array) -> Design:
    """Return the design of a SciPy matrix that has a row for each of `samples`."""
    offsets, columns = rows.indptr.astype(np.int64), rows.indices.astype(np.int64)
    return Design(samples, offsets, columns, rows.data, rows.shape[1])


def tally(genotypes: Design, null: NullModel) -> Tally:
    """Count alleles, missing calls and carriers among the people whom the null model analyses."""
    counts = Tally(*_tally(*genotypes[:5], null.analysed))
    if apart := genotypes.apart:
        n_missing = apart.calls.by_variant(null).n_analysed * np.isnan(apart.values)
        counts.n_missing[:] += np.bincount(apart.columns, n_missing, genotypes.n_columns)
    return counts


@compiled()
def _regroup(
    samples: np.ndarray,
    offsets: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    n_targets: int,
    targets: np.ndarray,
    weights: np.ndarray,
    fill: np.ndarray,
    use_max: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    new_samples, new_offsets = np.empty_like(samples), np.zeros_like(offsets)
    new_columns, new_values = np.empty_like(columns), np.empty_like(values)
    latest_entry = np.full(n_targets, -1)
    n_rows = n_entries = 0
    for row in range(len(samples)):
        row_start = n_entries
        for entry in range(offsets[row], offsets[row + 1]):
            column = columns[entry]
            target = targets[column]
            value = weights[column] * (fill[column] if np.isnan(values[entry]) else values[entry])
            if target < 0 or value == 0:
                continue
            place = latest_entry[target]
            if place < row_start:
                latest_entry[target] = n_entries
                new_columns[n_entries], new_values[n_entries] = target, value
                n_entries += 1
            elif use_max:
                new_values[place] = max(new_values[place], value)
            else:
                new_values[place] += value
        if n_entries > row_start:
            new_samples[n_rows] = samples[row]
            n_rows += 1
            new_offsets[n_rows] = n_entries
    return (
        new_samples[:n_rows],
        new_offsets[: n_rows + 1],
        new_columns[:n_entries],
        new_values[:n_entries],
    )


@compiled()
def _tally(
    samples: np.ndarray,
    offsets: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    n_columns: int,
    analysed: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, int]:
    allele_count, n_missing = np.zeros(n_columns), np.zeros(n_columns)
    n_carriers = 0
    for row in range(len(samples)):
        if analysed[samples[row]]:
            carries = False
            for entry in range(offsets[row], offsets[row + 1]):
                if np.isnan(values[entry]):
                    n_missing[columns[entry]] += 1
                else:
                    allele_count[columns[entry]] += values[entry]
                    carries = True
            n_carriers += carries
    return allele_count, n_missing, n_carriers
