"""Common variants from PLINK, PGEN or BGEN files, read a bounded block at a time."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rvflow.formats.calls import open_calls
from rvflow.formats.genomes.contigs import plink_contig_keys
from rvflow.formats.tables.sample_ids import RESPELT, match_ids
from rvflow.runtime.errors import InputError, listing
from rvflow.runtime.left_out import leave_out

CELLS_PER_READ = 2_000_000


class Dosages:
    """Each of `files` is a main file, and then those beside it."""

    def __init__(self, call_format: str, files: Sequence[Sequence[Path]]) -> None:
        self.readers: list[Any] = [open_calls(call_format, own) for own in files]
        self.name = listing((own[0] for own in files), 2)

    @cached_property
    def variants(self) -> pd.DataFrame:
        """Those with two alleles. A dosage counts `counted`, and `key` is the bare contig name."""
        rows = (
            (file, row, site.name, site.chrom, site.pos, *site.alleles)
            for file, reader in enumerate(self.readers)
            for row, site in enumerate(reader.sites(range(reader.n_sites)))
            if len(site.alleles) == 2
        )
        table = pd.DataFrame(
            rows, columns=["file", "row", "name", "key", "pos", "other", "counted"]
        )
        n_read = np.bincount(table["file"].to_numpy(int), minlength=len(self.readers))
        for reader, n in zip(self.readers, n_read.tolist(), strict=True):
            leave_out(reader.path, "variant", reader.n_sites - n, "they do not have two alleles")
        return table.assign(key=plink_contig_keys(table["key"]))

    def columns(self, samples: pd.Index) -> np.ndarray:
        """Files x samples: each one's place in each file, or -1."""
        columns = np.full((len(self.readers), len(samples)), -1)
        for own, reader in zip(columns, self.readers, strict=True):
            ids = pd.Series(reader.ids_like(samples), dtype="str")
            people, respelt = match_ids(ids, samples)
            if respelt.any():
                raise InputError(f"{reader.path}: sample '{ids[respelt].iloc[0]}' {RESPELT}")
            if not (people >= 0).any():
                raise InputError(
                    f"{reader.path} has none of the sequenced people. Its IDs look like "
                    f"{listing(ids[:2])}, and theirs like {listing(samples[:2])}. Use the same IDs."
                )
            own[people[people >= 0]] = np.flatnonzero(people >= 0)
        return columns

    def read(
        self, variants: pd.DataFrame, columns: np.ndarray, fewest: int = 16
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Some places among `variants` at a time, and their dosages: variants x people, or NaN.

        `columns` are those of people who are in every file. `fewest` is the least size of a block.
        """
        for file, places in variants.groupby("file").indices.items():
            reader, own, rows = self.readers[file], columns[file], variants["row"].to_numpy()
            is_everyone = np.array_equal(own, np.arange(len(reader.samples)))
            step = max(CELLS_PER_READ // len(reader.samples), fewest)
            for start in range(0, len(places), step):
                some = places[start : start + step]
                values = reader.dosages(rows[some])
                yield some, values if is_everyone else values.take(own, axis=1)
