"""The records that every reader of call files gives, and the readers' base classes."""

import logging
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rvflow.formats.genomes.contigs import PLINK_CONTIGS, contig_key
from rvflow.formats.genomes.fasta import Reference
from rvflow.formats.tables.sample_ids import as_in_samples, with_family
from rvflow.runtime.errors import InputError, listing
from rvflow.runtime.left_out import leave_out

log = logging.getLogger(__name__)
NO_CALL = -1
NO_ALLELE = -2  # fills the second place of a haploid call
BASES = re.compile("[ACGTN]+")
SITES_THAT_SHOW_THE_ALLELE_ORDER = 2000
USUAL = 0.9  # a file has a usual place for REF if this fraction of its sites agree on one


class Calls(NamedTuple):
    """The calls at one site, without the diploid homozygotes of one allele, which is usually REF.

    The arrays have one value for each call. `samples` holds places among the file's samples, and
    `first` and `second` hold allele numbers, NO_CALL or NO_ALLELE.
    """

    samples: np.ndarray
    first: np.ndarray
    second: np.ndarray

    @classmethod
    def apart_from(cls, allele: int, first: np.ndarray, second: np.ndarray) -> "Calls":
        """Take every sample's two allele numbers, and leave out the homozygotes of `allele`."""
        samples = np.flatnonzero((first != allele) | (second != allele))
        return cls(samples, first[samples], second[samples])

    @classmethod
    def from_counts(cls, allele: int, counts: np.ndarray) -> "Calls":
        """Take every sample's count of allele 1, and leave out the homozygotes of `allele`.

        The site has two alleles, and a negative count is a missing call.
        """
        samples = np.flatnonzero(counts != 2 * allele)
        return cls.of_some(samples, counts[samples])

    @classmethod
    def of_some(cls, samples: np.ndarray, counts: np.ndarray) -> "Calls":
        """Take the counts of allele 1 of these samples. A negative count is a missing call."""
        counts = np.maximum(counts, NO_CALL)
        return cls(samples, counts // 2, np.minimum(counts, 1))

    def with_ref(self, ref: int) -> "Calls":
        """Renumber the alleles so that `ref` becomes 0 and the others keep their order."""
        if ref == 0:
            return self
        moved = (np.where(old == ref, 0, old + ((old >= 0) & (old < ref))) for old in self[1:])
        return Calls(self.samples, *moved)


class Record(NamedTuple):
    """One line of a call file. Allele 0 is `ref`, and `calls` leaves out its homozygotes."""

    chrom: str
    pos: int
    ref: str
    alts: list[str]
    calls: Calls
    filters: Sequence[str] = ()  # the variant caller's filters that the site failed
    depth: np.ndarray | None = None  # of every sample, negative where unknown
    allele_depths: np.ndarray | None = None  # the calls' samples x alleles


class CallReader(ABC):
    """An open call file. `samples` has its IIDs or, if any repeats, `FID_IID` for everyone."""

    def __init__(self, path: Path, iids: Sequence[str], fids: Sequence[str] | None = None) -> None:
        self.path, self.samples = path, list(iids)
        self._iids, self._fids = iids, fids
        if not self.samples:
            raise InputError(f"{path} has no samples. Give a call set with genotypes.")
        if len(set(iids)) == len(iids):
            return
        if fids is not None:
            self.samples = with_family(pd.Series(fids), pd.Series(iids)).tolist()
        if repeated := [name for name, count in Counter(self.samples).items() if count > 1]:
            raise InputError(f"{path} has sample {listing(repeated)} twice. Give each its own ID.")

    def ids_like(self, samples: pd.Index) -> list[str]:
        """Return this file's IDs in the form of another file's `samples`: IID, or `FID_IID`."""
        if self._fids is None:
            return self.samples
        fids, iids = (pd.Series(ids, dtype="str") for ids in (self._fids, self._iids))
        ids = as_in_samples(fids, iids, samples)
        return ids.tolist() if ids.is_unique else self.samples

    @classmethod
    def check_whole(cls, *files: Any) -> None:
        """Refuse a truncated file, as opening it does, but faster where the format allows."""
        cls(*files)

    @abstractmethod
    def records(
        self, reference: Reference | None, with_depths: bool, part: tuple[int, int] = (1, 1)
    ) -> Iterator[Record]:
        """Yield the records of one part, under the FASTA's contig names and with REF checked.

        `part` is (number from 1, number of parts). Only a format that says which allele is REF can
        do without the FASTA. With `with_depths`, a format that has read depths gives them too.
        """


class Site(NamedTuple):
    """A variant as a file lists it, before the FASTA has shown which allele is REF."""

    chrom: str
    pos: int
    alleles: list[str]  # the one that the format takes for REF comes first
    name: str
    filters: Sequence[str] = ()


class HardCallReader(CallReader):
    """A reader of a format whose allele order cannot be trusted. The FASTA decides which is REF."""

    n_sites: int

    @abstractmethod
    def sites(self, rows: range) -> Iterator[Site]:
        """Yield the sites in these rows of the file, which start at 0."""

    @abstractmethod
    def calls(self, row: int, allele: int) -> Calls:
        """Return the calls of the site in `row`, without the homozygotes of `allele`."""

    @abstractmethod
    def dosages(self, rows: np.ndarray) -> np.ndarray:
        """Return the copies of the second of two alleles, as sites x samples in single precision.

        A missing call is NaN.
        """

    def records(
        self, reference: Reference | None, with_depths: bool, part: tuple[int, int] = (1, 1)
    ) -> Iterator[Record]:
        assert reference is not None
        opening = self.sites(range(min(self.n_sites, SITES_THAT_SHOW_THE_ALLELE_ORDER)))
        matches = [self._matching(site, reference)[1] for site in opening]
        places_of_ref = Counter(alleles[0] for alleles in matches if len(alleles) == 1)
        usual = [place for place, n in places_of_ref.items() if n >= USUAL * places_of_ref.total()]
        rows = range(self.n_sites * (part[0] - 1) // part[1], self.n_sites * part[0] // part[1])
        n_skipped = n_guessed = 0
        for row, site in zip(rows, self.sites(rows), strict=True):
            contig, matching = self._matching(site, reference)
            if not matching:
                n_skipped += 1
                continue
            # Both alleles of an indel can match. If the file has no usual order, the commoner is REF.
            n_guessed += len(matching) > 1 and len(places_of_ref) != 1
            matching = [place for place in matching if place in usual] or matching
            options = [(allele, self.calls(row, allele)) for allele in matching]
            ref, calls = min(options, key=lambda option: len(option[1].samples))
            alts = [allele.upper() for allele in site.alleles]
            yield Record(contig, site.pos, alts.pop(ref), alts, calls.with_ref(ref), site.filters)
        if n_guessed:
            log.warning(
                f"{self.path} does not list its reference alleles in one fixed place, and for "
                f"{n_guessed:,} indels both alleles match the FASTA. Some of these may have REF and "
                "ALT swapped. To avoid that, export the calls again from a VCF, with its allele order."
            )
        leave_out(self.path, "line", n_skipped, "they lack a position or two known alleles")

    def _matching(self, site: Site, reference: Reference) -> tuple[str, list[int]]:
        """Return the FASTA's name for the contig, and the numbers of the alleles that it has there.

        There are none for a site that lacks a position or two known alleles.
        """
        known = {n: a.upper() for n, a in enumerate(site.alleles) if BASES.fullmatch(a.upper())}
        if site.chrom == "0" or site.pos <= 0 or len(known) < 2:
            return site.chrom, []
        as_named = reference.find_contig(site.chrom)
        contig = as_named or reference.contig(
            PLINK_CONTIGS.get(contig_key(site.chrom), site.chrom), self.path
        )
        matching = [
            number for number, allele in known.items() if reference.has(contig, site.pos, allele)
        ]
        if not matching:
            raise reference.mismatch(contig, site.pos, "/".join(known.values()), self.path)
        return contig, matching
