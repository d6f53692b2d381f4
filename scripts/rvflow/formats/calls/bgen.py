"""Reads BGEN files. Any can give dosages, but calls need probabilities that are all 0 or 1."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from bgen import BgenReader

from rvflow.formats.calls.base import (
    NO_ALLELE,
    NO_CALL,
    Calls,
    HardCallReader,
    Site,
)
from rvflow.formats.genomes.contigs import plink_contig_key
from rvflow.formats.tables.reader import Table
from rvflow.formats.tables.sample_ids import with_family
from rvflow.runtime.errors import InputError

CERTAIN = 0.999


def _dosage(variant: Any) -> np.ndarray:
    """Return each sample's dosage. A haploid call counts as a homozygote, as in other formats."""
    if plink_contig_key(variant.chrom) in ("X", "Y", "MT"):
        return variant.alt_dosage * np.where(variant.ploidy == 1, 2, 1)
    return variant.alt_dosage


class Reader(HardCallReader):
    """A .bgen file. Its sample IDs come from the .sample file if there is one."""

    def __init__(self, path: Path, sample_file: Path | None = None) -> None:
        try:
            self._bgen = BgenReader(path)
            self.n_sites = len(self._bgen)
            if self.n_sites:
                self._bgen[self.n_sites - 1].probabilities  # noqa: B018 - fails if cut short
        except (ValueError, RuntimeError, IndexError) as error:
            raise InputError(
                f"{path} is truncated, is not BGEN or does not fit its .bgi ({error}). Copy it again."
            ) from None
        super().__init__(path, *self._sample_ids(path, sample_file))

    def _sample_ids(
        self, path: Path, sample_file: Path | None
    ) -> tuple[list[str], list[str] | None]:
        """Return the IIDs, and the FIDs if there are any."""
        if sample_file is None:
            if not self._bgen.header.has_sample_ids:
                raise InputError(f"{path} holds no sample IDs. Put {path.stem}.sample beside it.")
            return self._bgen.samples, None
        table = Table(sample_file, ["ID_1", "ID_2", "ID"])
        first, column = table.columns[0], table.find("ID_2") or table.columns[0]
        people = table.read([first, column]).iloc[1:]  # the first row holds column types
        ids = people[column].tolist()
        if len(ids) != self._bgen.header.nsamples:
            raise InputError(
                f"{sample_file} lists {len(ids):,} samples below its two header lines, but {path} "
                f"holds {self._bgen.header.nsamples:,}. Use the .sample file made with it."
            )
        inner = self._bgen.samples if self._bgen.header.has_sample_ids else ids
        joined = with_family(people[first], people[column]).tolist()
        if any(inner != names and set(inner) == set(names) for names in (ids, joined)):
            raise InputError(
                f"{sample_file} lists the samples in another order than {path}. Remove it, or use "
                "the .sample file made with the BGEN file."
            )
        return ids, people[first].tolist() if first != column else None

    def sites(self, rows: range) -> Iterator[Site]:
        for row in rows:
            variant = self._bgen[row]
            yield Site(variant.chrom.lstrip("0") or "0", variant.pos, variant.alleles, variant.rsid)

    def dosages(self, rows: np.ndarray) -> np.ndarray:
        return np.array([_dosage(self._bgen[int(row)]) for row in rows], np.float32)

    def calls(self, row: int, allele: int) -> Calls:
        variant = self._bgen[row]
        probabilities, ploidy, n_alleles = (
            variant.probabilities,
            variant.ploidy,
            len(variant.alleles),
        )
        place = f"{self.path}, at {variant.chrom}:{variant.pos}"
        if ploidy.max() > 2:
            raise InputError(f"{place}: a call has more than two alleles. Give diploid calls.")
        # Nearly everyone is plainly a homozygote, and needs no further look.
        is_other = ploidy != 2
        homozygote = (
            [allele, allele + n_alleles] if variant.is_phased else [allele * (allele + 3) // 2]
        )
        for column in homozygote if ploidy.max() == 2 else []:
            is_other |= probabilities[:, column] != 1
        samples = np.flatnonzero(is_other)
        probabilities, ploidy = probabilities[samples], ploidy[samples]
        if ((probabilities > 1 - CERTAIN) & (probabilities < CERTAIN)).any():
            raise InputError(
                f"{place}: the genotypes are probabilities, and rvflow needs hard calls. Make "
                "them with plink2 --make-pgen, and give the result under `pgen`."
            )
        certain = probabilities >= CERTAIN
        if variant.is_phased:
            called = certain[:, :n_alleles].any(axis=1)
            first, second = (
                certain[:, :n_alleles].argmax(axis=1),
                certain[:, -n_alleles:].argmax(axis=1),
            )
        else:
            # Genotypes are ordered 00, 01, 11, 02, 12, 22 and so on, or by allele if haploid.
            called, genotype = certain.any(axis=1), certain.argmax(axis=1)
            second, first = (alleles[genotype] for alleles in np.tril_indices(n_alleles))
            first = np.where(ploidy == 1, genotype, first)
        first, second = np.where(called, first, NO_CALL), np.where(called, second, NO_CALL)
        calls = Calls.apart_from(allele, first, np.where(ploidy == 2, second, NO_ALLELE))
        return calls._replace(samples=samples[calls.samples])
