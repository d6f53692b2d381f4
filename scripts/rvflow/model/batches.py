"""Batches of sample-trait pairs, each holding its distinct variants once."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rvflow.model.problem import SeedGenes


class Batch(NamedTuple):
    pairs: Tensor
    columns: Tensor  # the one-variant sets that `inputs` holds
    inputs: Tensor
    members: Tensor
    sizes: Tensor
    # An entry is one pair's variant set in one seed gene.
    pair_of_entry: Tensor
    set_of_entry: Tensor
    weight_of_entry: Tensor


def _spans(offsets: Tensor, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The places that `rows` cover in a ragged array, the row of each, and the rows' sizes."""
    starts = offsets[rows]
    sizes = offsets[rows + 1] - starts
    owners = torch.repeat_interleave(sizes)
    shifts = starts - sizes.cumsum(0) + sizes
    return shifts[owners] + torch.arange(len(owners), device=rows.device), owners, sizes


class Pairs:
    """Every pair of a training person and a trait that they have, ordered by trait."""

    def __init__(self, seeds: SeedGenes, present: np.ndarray, device: torch.device) -> None:
        traits, people = np.nonzero(present)
        number = np.where(present, np.cumsum(present).reshape(present.shape) - 1, -1)
        pieces = []
        for weight, trait in enumerate(seeds.trait_of_weight):
            gene = seeds.gene_of_weight[weight]
            span = slice(seeds.gene_offsets[gene], seeds.gene_offsets[gene + 1])
            pair = number[trait, seeds.carriers[span]]
            entries = [pair, seeds.sets.of_carrier[span], np.full(len(pair), weight)]
            pieces.append(np.array(entries, np.int32)[:, pair >= 0])
        pair, sets, weights = np.concatenate(pieces, axis=1)
        order = np.argsort(pair, kind="stable")

        def tensor(values: np.ndarray, dtype: torch.dtype = torch.int64) -> Tensor:
            return torch.tensor(values, dtype=dtype, device=device)

        self.device = device
        self.n_traits = len(present)
        self.traits, self.people = tensor(traits), tensor(people)
        self._offsets = tensor(np.searchsorted(pair[order], np.arange(len(traits) + 1)))
        self._sets, self._weights = tensor(sets[order]), tensor(weights[order])
        self._inputs = tensor(seeds.inputs.T, torch.float32).contiguous()
        self._member_offsets = tensor(seeds.sets.member_offsets)
        self._members = tensor(seeds.sets.members)

    def __len__(self) -> int:
        return len(self.traits)

    def batch(self, pairs: Tensor) -> Batch:
        entries, pair_of_entry, _ = _spans(self._offsets, pairs)
        sets = self._sets[entries]
        n_single = len(self._inputs)
        is_pooled = sets >= n_single
        member_places, _, sizes = _spans(self._member_offsets, sets[is_pooled] - n_single)
        members = self._members[member_places]
        wanted = torch.cat([sets.new_zeros(1), sets.masked_fill(is_pooled, 0), members])
        columns, renumbered = torch.unique(wanted.int(), return_inverse=True)
        pooled_number = len(columns) - 1 + is_pooled.cumsum(0)
        return Batch(
            pairs=pairs,
            columns=columns,
            inputs=self._inputs.index_select(0, columns).T,
            members=renumbered[1 + len(sets) :],
            sizes=sizes,
            pair_of_entry=pair_of_entry,
            set_of_entry=torch.where(is_pooled, pooled_number, renumbered[1 : 1 + len(sets)]),
            weight_of_entry=self._weights[entries],
        )


class Epochs:
    """The pairs dealt at random into batches, anew in each pass."""

    def __init__(self, pairs: Pairs, n_batches: int, generator: torch.Generator) -> None:
        self._pairs, self._generator = pairs, generator
        self._n_batches = min(n_batches, len(pairs))

    def __len__(self) -> int:
        return self._n_batches

    def __iter__(self) -> Iterator[Batch]:
        order = torch.randperm(len(self._pairs), generator=self._generator).numpy()
        for pairs in np.array_split(order, self._n_batches):
            # Ascending pairs read memory in order.
            yield self._pairs.batch(torch.from_numpy(np.sort(pairs)).to(self._pairs.device))
