"""Batches of sample-trait pairs, each holding its distinct variants once.

A pair is known by its cell in the table of traits x samples. A batch lays its pairs out in rows of
one width and one trait each, so that what belongs to a trait is found once for a row.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rvflow.deepset.problem import SeedGenes
from rvflow.runtime.compiled import compiled

ROWS_PER_TRAIT = 4  # on average; a trait's last row is filled up with padding
BATCHES_PER_RUN = 32


class Batch(NamedTuple):
    """Some pairs, laid out in rows, and the variant sets that they carry in their seed genes."""

    traits: Tensor  # by row
    people: Tensor  # rows x width, as are the next two
    cells: Tensor
    is_pair: Tensor  # and not padding
    columns: Tensor  # the one-variant sets that the network is to score
    members: Tensor
    sizes: Tensor
    # An entry is one pair's variant set in one seed gene.
    place_of_entry: Tensor  # in the rows, laid end to end
    set_of_entry: Tensor
    weight_of_entry: Tensor


class Pairs:
    """Every pair of a training person and a trait that they have, ordered by trait.

    `present` marks the pairs among traits x samples.
    """

    def __init__(self, seeds: SeedGenes, present: np.ndarray, device: torch.device) -> None:
        self.device = device
        self.n_traits, self.n_samples = present.shape
        self.cells = np.flatnonzero(present).astype(_index_type(present.size))
        n_entries = np.diff(seeds.gene_offsets)[seeds.gene_of_weight].sum()
        self._offsets = np.zeros(present.size + 1, _index_type(n_entries))
        self._entries = np.empty((n_entries, 2), np.int32)  # the set, and the gene weight
        filled = 0
        for trait in range(self.n_traits):
            weights = np.flatnonzero(seeds.trait_of_weight == trait)
            genes = seeds.gene_of_weight[weights]
            person_offsets = _sort_by_person(
                weights,
                seeds.gene_offsets[genes],
                seeds.gene_offsets[genes + 1],
                seeds.carriers,
                seeds.sets.of_carrier,
                self.n_samples,
                self._entries[filled:],
            )
            self._offsets[trait * self.n_samples :][: len(person_offsets)] = filled + person_offsets
            filled += person_offsets[-1]
        self._sets = seeds.sets
        self._column_of_set = np.zeros(seeds.inputs.shape[1], np.int32)

    def __len__(self) -> int:
        return len(self.cells)

    def batch(self, cells: np.ndarray) -> Batch:
        """Return the pairs of these cells, which must ascend, as a batch on the device."""
        cells = cells.astype(np.int64)
        counts = np.diff(np.searchsorted(cells, self.n_samples * np.arange(self.n_traits + 1)))
        width = math.ceil(len(cells) / np.count_nonzero(counts) / ROWS_PER_TRAIT)
        *rows, places = _lay_out(cells, counts, self.n_samples, width)
        entries = _gather_entries(self._offsets[cells], self._offsets[cells + 1], places)
        sets, weights = self._entries.take(entries[0], axis=0).T.astype(np.int64, order="C")
        variants = _renumber(
            sets, self._sets.member_offsets, self._sets.members, self._column_of_set
        )
        fields = *rows, *variants, entries[1], sets, weights
        return Batch(
            *(torch.from_numpy(field).to(self.device, non_blocking=True) for field in fields)
        )


def _index_type(size: int) -> type[np.integer]:
    return np.int32 if size < 2**31 else np.int64


@compiled()
def _sort_by_person(
    weights: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    carriers: np.ndarray,
    sets: np.ndarray,
    n_samples: int,
    entries: np.ndarray,
) -> np.ndarray:
    """Fill in one trait's entries, and return each person's offset into them."""
    offsets = np.zeros(n_samples + 2, np.int64)
    for gene in range(len(weights)):
        for carrier in range(starts[gene], ends[gene]):
            offsets[carriers[carrier] + 2] += 1
    for person in range(n_samples):
        offsets[person + 2] += offsets[person + 1]
    for gene in range(len(weights)):
        for carrier in range(starts[gene], ends[gene]):
            place = offsets[carriers[carrier] + 1]
            entries[place, 0], entries[place, 1] = sets[carrier], weights[gene]
            offsets[carriers[carrier] + 1] += 1
    return offsets[:-1]


@compiled()
def _lay_out(
    cells: np.ndarray, counts: np.ndarray, n_samples: int, width: int
) -> tuple[np.ndarray, ...]:
    """Return the first four fields of a batch, and each pair's place in its rows."""
    n_rows = 0
    for count in counts:
        n_rows += -(-count // width)
    traits, places = np.empty(n_rows, np.int64), np.empty(len(cells), np.int64)
    people, laid = np.zeros((n_rows, width), np.int64), np.zeros((n_rows, width), np.int64)
    is_pair = np.zeros((n_rows, width), np.bool_)
    row = pair = 0
    for trait, count in enumerate(counts):
        for done in range(0, count, width):
            traits[row] = trait
            for column in range(min(width, count - done)):
                laid[row, column], is_pair[row, column] = cells[pair], True
                people[row, column] = cells[pair] - trait * n_samples
                places[pair] = row * width + column
                pair += 1
            row += 1
    return traits, people, laid, is_pair, places


@compiled()
def _gather_entries(starts: np.ndarray, ends: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Return 2 x entries: the numbers of the pairs' entries, and the place of each one's pair."""
    found, filled = np.empty((2, ends.sum() - starts.sum()), np.int64), 0
    for pair in range(len(places)):
        for entry in range(starts[pair], ends[pair]):
            found[0, filled], found[1, filled] = entry, places[pair]
            filled += 1
    return found


@compiled()
def _renumber(
    sets: np.ndarray, member_offsets: np.ndarray, all_members: np.ndarray, column_of_set: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Number `sets` in place as the network will, and return its columns, members and sizes.

    `column_of_set` is room to work in, and is all 0 before and after.
    """
    n_single, n_pooled, n_members = len(column_of_set), 0, 0
    for number in sets:
        if number >= n_single:
            n_pooled += 1
            n_members += member_offsets[number - n_single + 1] - member_offsets[number - n_single]
    wanted, sizes = np.empty(n_members + len(sets), np.int64), np.empty(n_pooled, np.int64)
    n_pooled = filled = 0
    for entry, number in enumerate(sets):
        wanted[n_members + entry] = number if number < n_single else 0
        if number >= n_single:
            start, end = member_offsets[number - n_single], member_offsets[number - n_single + 1]
            for member in range(start, end):
                wanted[filled] = all_members[member]
                filled += 1
            sizes[n_pooled] = end - start
            n_pooled += 1
    columns, n_columns = np.zeros(len(wanted) + 1, np.int64), 1
    for place, number in enumerate(wanted):
        if number and not column_of_set[number]:
            columns[n_columns], column_of_set[number] = number, n_columns
            n_columns += 1
        wanted[place] = column_of_set[number]
    for number in columns[:n_columns]:
        column_of_set[number] = 0
    n_pooled = 0
    for entry in range(len(sets)):
        is_pooled = sets[entry] >= n_single
        sets[entry] = n_columns + n_pooled if is_pooled else wanted[n_members + entry]
        n_pooled += is_pooled
    return columns[:n_columns], wanted[:n_members], sizes


class Epochs:
    """Deals the pairs' cells at random into batches, anew each time that it is iterated over.

    Each item is a run of up to BATCHES_PER_RUN batches.
    """

    def __init__(self, pairs: Pairs, n_batches: int, generator: torch.Generator) -> None:
        self._cells, self._generator = pairs.cells, generator
        self._n_batches = min(n_batches, len(pairs))

    def __len__(self) -> int:
        return math.ceil(self._n_batches / BATCHES_PER_RUN)

    def __iter__(self) -> Iterator[list[np.ndarray]]:
        index_type = torch.from_numpy(self._cells).dtype
        order = torch.randperm(len(self._cells), generator=self._generator, dtype=index_type)
        batches = np.array_split(order.numpy(), self._n_batches)
        for start in range(0, self._n_batches, BATCHES_PER_RUN):
            yield [
                self._cells[np.sort(batch)] for batch in batches[start : start + BATCHES_PER_RUN]
            ]
