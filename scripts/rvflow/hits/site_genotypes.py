"""Genotypes at named sites, from the store or from other call files, for the store's people."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rvflow.formats.calls import open_calls
from rvflow.formats.calls.base import NO_ALLELE, NO_CALL, Site
from rvflow.formats.genomes.builds import check_fits_fasta, check_fits_variants
from rvflow.formats.genomes.contigs import plink_contig_key, plink_contig_keys
from rvflow.formats.genomes.fasta import Reference
from rvflow.store.genotypes import MISSING, Store

SITE = ["key", "pos", "ref", "alt"]
PLACE = ["file", "row", "allele"]
SITES_CHECKED = 200  # in each call file


def check_calls_fit_fasta(reader: Any, reference: Reference) -> None:
    """Refuse a PLINK, PGEN or BGEN file of another genome build, by sites from all over it."""
    rows = range(0, reader.n_sites, reader.n_sites // SITES_CHECKED + 1)
    sites = (site for row in rows for site in reader.sites(range(row, row + 1)))
    check_fits_fasta(reader.path, _as_table(sites), reference)


def _as_table(sites: Iterable[Site]) -> pd.DataFrame:
    rows = [
        (plink_contig_key(site.chrom), site.pos, *map(str.upper, site.alleles))
        for site in sites
        if len(site.alleles) == 2
    ]
    return pd.DataFrame(rows, columns=SITE).astype(dict.fromkeys(SITE, "str") | {"pos": "int64"})


class SiteGenotypes:
    """Finds variants by SITE, and reads their dosages by PLACE.

    They come from the call `files` if there are any, and else from the store. `has_person` marks
    the store's samples that every file has, and `name` stands for the genotypes in messages.
    """

    def __init__(
        self,
        store: Store,
        call_format: str | None = None,
        files: Sequence[Sequence[Path]] = (),
        reference: Reference | None = None,
    ) -> None:
        self._store, self._reference, self.is_store = store, reference, not files
        self._readers: list[Any] = [open_calls(str(call_format), paths) for paths in files]
        self._columns = [
            pd.Index(reader.ids_like(store.samples)).get_indexer(store.samples)
            for reader in self._readers
        ]
        self.has_person = np.all(
            [np.ones(store.n_samples), *(c >= 0 for c in self._columns)], axis=0
        )
        self.name = str(files[0][0]) if files else "the genotypes after QC"

    def check_build_of(self, origin: object, sites: pd.DataFrame) -> None:
        """Refuse a file whose `sites` are of another genome build than the store and its genes."""
        if self._reference:
            check_fits_fasta(origin, sites, self._reference)
        else:
            check_fits_variants(origin, sites, self._variants)

    def check_build(self) -> None:
        """Refuse call files of another genome build than the store and its genes."""
        for reader in self._readers:
            if self._reference:
                check_calls_fit_fasta(reader, self._reference)
            else:
                positions = set(self._variants["pos"].tolist())
                sites = (s for s in reader.sites(range(reader.n_sites)) if s.pos in positions)
                check_fits_variants(reader.path, _as_table(sites), self._variants)

    @cached_property
    def _variants(self) -> pd.DataFrame:
        return self._store.variants()[["chrom", *SITE[1:]]]

    def find(self, wanted: pd.DataFrame) -> pd.DataFrame:
        """Return the rows of `wanted` whose SITE is genotyped, with the alleles in either order.

        Each gains its PLACE, and as `name` the genotypes' spelling of chrom:pos:ref:alt.
        """
        sites = self._sites_at(wanted[SITE[:2]].drop_duplicates())
        sites["name"] = sites["chrom"].str.cat(sites[SITE[1:]].astype("str"), sep=":")
        swapped = sites.rename(columns={"ref": "alt", "alt": "ref"})
        # An insertion and a deletion can be each other's swap, so the given order comes first.
        return wanted.merge(pd.concat([sites, swapped]).drop_duplicates(SITE), on=SITE)

    def dosages(self, file: int, row: int, allele: int) -> np.ndarray:
        """Return each sample's expected copies of an allele, or NaN where that is unknown.

        A site with more than two alleles is read from its hard calls.
        """
        if not self._readers:
            counts = self._store.read(np.array([row])).toarray()[0]
            return np.where(counts == MISSING, np.nan, counts)
        reader = self._readers[file]
        [site] = reader.sites(range(row, row + 1))
        if len(site.alleles) == 2:
            [values] = reader.dosages(np.array([row]))
        else:
            samples, first, second = reader.calls(row, 0)
            second = np.where(second == NO_ALLELE, first, second)
            values = np.zeros(len(reader.samples))
            copies = 1.0 * (first == allele) + (second == allele)
            values[samples] = np.where((first == NO_CALL) | (second == NO_CALL), np.nan, copies)
        return np.where(self.has_person, values[self._columns[file]], np.nan)

    def _sites_at(self, positions: pd.DataFrame) -> pd.DataFrame:
        if not self._readers:
            sites, keys = self._variants, plink_contig_keys(self._variants["chrom"])
            return sites.assign(key=keys, file=0, row=sites.index, allele=1).merge(positions)
        table = pd.DataFrame(self._scan(positions), columns=["chrom", *SITE, *PLACE])
        return table.astype(dict.fromkeys(table, "str") | dict.fromkeys(["pos", *PLACE], "int64"))

    def _scan(self, positions: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
        wanted = set(positions["pos"].tolist())
        for file, reader in enumerate(self._readers):
            for row, (chrom, pos, alleles, *_) in enumerate(reader.sites(range(reader.n_sites))):
                for allele in range(1, len(alleles)) if pos in wanted else []:
                    pair = alleles[0].upper(), alleles[allele].upper()
                    yield chrom, plink_contig_key(chrom), pos, *pair, file, row, allele
