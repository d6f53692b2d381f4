"""Sparse design matrices, with a row only for the people who have an entry."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rvflow.compiled import compiled


class Design(NamedTuple):
    """Row i belongs to person `samples[i]` and holds entries `offsets[i]` to `offsets[i + 1]`.

    Among genotypes, a value is a minor allele count, or NaN for a missing call.
    """

    samples: np.ndarray
    offsets: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    n_columns: int


class Tally(NamedTuple):
    allele_count: np.ndarray
    n_missing: np.ndarray
    n_carriers: int


def from_columns(columns: sparse.csr_array, values: np.ndarray) -> Design:
    """The transpose of `columns` (variants x samples), with `values` in place of its entries."""
    order = np.argsort(columns.indices, kind="stable")
    samples = columns.indices[order]
    firsts = np.flatnonzero(np.diff(samples, prepend=-1))
    column_of_entry = np.repeat(np.arange(columns.shape[0]), np.diff(columns.indptr))
    return Design(
        samples[firsts].astype(np.int64),
        np.append(firsts, len(samples)),
        column_of_entry[order],
        values[order].astype(np.float64),
        columns.shape[0],
    )


def single_column(samples: np.ndarray, values: np.ndarray) -> Design:
    offsets = np.arange(len(samples) + 1)
    columns = np.zeros(len(samples), np.int64)
    return Design(samples.astype(np.int64), offsets, columns, values.astype(np.float64), 1)


def select(design: Design, chosen: np.ndarray) -> Design:
    """The columns where `chosen` is true."""
    targets = np.where(chosen, np.cumsum(chosen) - 1, -1)
    return regroup(design, targets, np.ones(len(chosen)), np.full(len(chosen), np.nan))


def split_by_group(design: Design, groups: np.ndarray) -> Iterator[tuple[np.ndarray, Design]]:
    """For group 0, 1 and so on: its columns' numbers, and those columns."""
    by_column = sparse.csr_array(as_matrix(design).T)
    for group in range(groups.max(initial=-1) + 1):
        own = by_column[members := np.flatnonzero(groups == group)]
        part = from_columns(own, own.data)
        yield members, part._replace(samples=design.samples[part.samples])


def weighted_sum(design: Design, weights: np.ndarray, fill: np.ndarray | None = None) -> Design:
    targets = np.where(weights != 0, 0, -1)
    return regroup(design, targets, weights, np.zeros(len(weights)) if fill is None else fill)


def weighted_columns(design: Design, weights: np.ndarray, fill: np.ndarray) -> Design:
    return regroup(design, np.arange(len(weights)), weights, fill)


def weighted_max(design: Design, weights: np.ndarray) -> Design:
    """Each person's largest weighted entry. A missing call counts for nothing."""
    targets = np.where(weights != 0, 0, -1)
    return regroup(design, targets, weights, np.zeros(len(weights)), use_max=True)


def as_carriers(genotypes: Design) -> Design:
    """A homozygote counts once."""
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
    return Design(*_regroup(*design[:4], n_columns, targets, weights, fill, use_max), n_columns)


def as_matrix(design: Design) -> sparse.csr_array:
    """A row for each of `design.samples`."""
    shape = len(design.samples), design.n_columns
    return sparse.csr_array((design.values, design.columns, design.offsets), shape)


def from_rows(samples: np.ndarray, rows: sparse.csr_array) -> Design:
    offsets, columns = rows.indptr.astype(np.int64), rows.indices.astype(np.int64)
    return Design(samples, offsets, columns, rows.data, rows.shape[1])


def tally(genotypes: Design, analysed: np.ndarray) -> Tally:
    """Counts among the analysed people."""
    return Tally(*_tally(*genotypes, analysed))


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
