"""Reads the dosages of common variants from PLINK, PGEN or BGEN files, a SNP block at a time."""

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
    """Files of one format, read as one. Each of `files` is a main file and its companions."""

    def __init__(self, call_format: str, files: Sequence[Sequence[Path]]) -> None:
        self.readers: list[Any] = [open_calls(call_format, file_set) for file_set in files]
        self.name = listing((file_set[0] for file_set in files), 2)

    @cached_property
    def variants(self) -> pd.DataFrame:
        """A row for each variant with two alleles. The others are counted as left out.

        `file` and `row` say where the variant is stored, `name` is its ID, and `key` and `pos` are
        its contig key and position. A dosage counts the allele `counted`, and not `other`.
        """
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
        """Return each sample's place in each file, as files x samples, or -1 where it is absent."""
        columns = np.full((len(self.readers), len(samples)), -1)
        for places, reader in zip(columns, self.readers, strict=True):
            ids = pd.Series(reader.ids_like(samples), dtype="str")
            people, respelt = match_ids(ids, samples)
            if respelt.any():
                raise InputError(f"{reader.path}: sample '{ids[respelt].iloc[0]}' {RESPELT}")
            if not (people >= 0).any():
                raise InputError(
                    f"{reader.path} has none of the sequenced people. Its IDs look like "
                    f"{listing(ids[:2])}, and theirs like {listing(samples[:2])}. Use the same IDs."
                )
            places[people[people >= 0]] = np.flatnonzero(people >= 0)
        return columns

    def read(
        self, variants: pd.DataFrame, columns: np.ndarray, fewest: int = 16
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield SNP blocks: their row numbers in `variants`, and their dosages as SNPs x people.

        A missing dosage is NaN. `variants` has some rows of `self.variants`. `columns` is the
        result of `self.columns` for people who are in every file. A block has at least `fewest`
        SNPs, apart from the last one of a file.
        """
        for file, places in variants.groupby("file").indices.items():
            reader, people, rows = self.readers[file], columns[file], variants["row"].to_numpy()
            is_everyone = np.array_equal(people, np.arange(len(reader.samples)))
            step = max(CELLS_PER_READ // len(reader.samples), fewest)
            for start in range(0, len(places), step):
                block = places[start : start + step]
                values = reader.dosages(rows[block])
                yield block, values if is_everyone else values.take(people, axis=1)
