"""VCF and BCF, parsed by htslib."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from cyvcf2 import VCF

from rvflow.errors import InputError, listing
from rvflow.files import reading

NO_CALL = -1
NO_ALLELE = -2  # fills the second place of a haploid call
BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


class Record(NamedTuple):
    chrom: str
    pos: int
    ref: str
    alts: list[str]
    first: np.ndarray  # each sample's first allele number, NO_CALL if unknown
    second: np.ndarray
    depth: np.ndarray | None  # negative where unknown
    allele_depths: np.ndarray | None  # samples x alleles, negative where unknown


class VcfReader:
    def __init__(self, path: Path, with_depths: bool) -> None:
        self.path = path
        self._with_depths = with_depths
        _check_whole(path)
        try:
            self._vcf = VCF(str(path))
        except Exception:  # cyvcf2 raises no narrower type
            raise InputError(
                f"{path} has no valid VCF or BCF header. Check that it is such a file, and that no "
                "sample ID occurs twice."
            ) from None
        self.samples: list[str] = list(self._vcf.samples)
        if not self.samples:
            raise InputError(f"{path} has no samples. Give a call set with genotypes.")
        if repeated := [name for name, count in Counter(self.samples).items() if count > 1]:
            raise InputError(f"{path} has sample {listing(repeated)} twice. Keep one of each.")

    def __iter__(self) -> Iterator[Record]:
        place = "the header"
        while True:
            try:
                variant = next(self._vcf, None)
            except Exception:
                raise InputError(
                    f"{self.path} is damaged or truncated: the record after {place} cannot be "
                    "read. Copy or make the file again."
                ) from None
            if variant is None:
                return
            place = f"{variant.CHROM}:{variant.POS}"
            if variant.ALT:
                yield self._record(variant, f"{self.path}, at {place}")

    def _record(self, variant: Any, place: str) -> Record:
        if "GT" not in variant.FORMAT:
            raise InputError(f"{place}: the record has no GT field. Give called genotypes.")
        alleles = variant.genotype.array()[:, :-1]  # the last column is the phase
        if alleles.shape[1] > 2:
            raise InputError(f"{place}: a call has more than two alleles. Give diploid calls.")
        first = np.ascontiguousarray(alleles[:, 0])
        second = alleles[:, 1].copy() if alleles.shape[1] == 2 else np.full_like(first, NO_ALLELE)
        if max(first.max(), second.max()) > len(variant.ALT):
            raise InputError(f"{place}: a call names an allele that ALT lacks. Mend the record.")
        depths = self._depths(variant, place) if self._with_depths else (None, None)
        alts = [alt.upper() for alt in variant.ALT]
        return Record(variant.CHROM, variant.POS, variant.REF.upper(), alts, first, second, *depths)

    def _depths(self, variant: Any, place: str) -> tuple[np.ndarray, np.ndarray]:
        remedy = (
            "The depth, allele balance and coverage filters need DP and AD. To switch those off, "
            "set `qc: {use_depths: false}` in the config."
        )
        if not {"DP", "AD"} <= set(variant.FORMAT):
            raise InputError(f"{place}: FORMAT is {':'.join(variant.FORMAT)}. {remedy}")
        depth, allele_depths = variant.format("DP"), variant.format("AD")
        if depth.dtype.kind != "i" or allele_depths.dtype.kind != "i":
            raise InputError(f"{place}: the header must declare DP and AD as Integer. {remedy}")
        n_alleles = len(variant.ALT) + 1
        if allele_depths.shape[1] != n_alleles:
            if allele_depths.max() >= 0:
                raise InputError(f"{place}: AD does not have one number per allele. {remedy}")
            allele_depths = np.full((len(depth), n_alleles), -1)
        return depth[:, 0], allele_depths


def _check_whole(path: Path) -> None:
    """htslib only warns when a file stops between two compressed blocks, or within a field."""
    with reading(path), path.open("rb") as file:
        start = file.read(16)
        file.seek(max(0, path.stat().st_size - len(BGZF_END)))
        end = file.read()
    if start[:4] == BGZF_END[:4] and start[12:14] == b"BC" and end != BGZF_END:
        raise InputError(f"{path} is truncated: its end-of-file marker is missing. Copy it again.")
    if start.startswith(b"##") and not end.endswith(b"\n"):
        raise InputError(
            f"{path} looks truncated: it stops within a line. Copy it again or, if it is whole, "
            "end it with a line break."
        )
