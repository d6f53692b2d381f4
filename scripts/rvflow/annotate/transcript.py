"""Works out what a variant does to one transcript, by the terms and conventions of Ensembl VEP."""

from bisect import bisect_right
from itertools import accumulate, product
from typing import NamedTuple

import numpy as np

from rvflow.formats.genomes.contigs import contig_key
from rvflow.formats.genomes.fasta import Reference

STOP = "*"
STANDARD_CODE = dict(
    zip(
        map("".join, product("TCAG", repeat=3)),
        "FFLLSSSSYY**CC*WLLLLPPPPHHQQRRRRIIIMTTTTNNKKSSRRVVVVAAAADDEEGGGG",
        strict=True,
    )
)
MITOCHONDRIAL_CODE = STANDARD_CODE | {"AGA": STOP, "AGG": STOP, "ATA": "M", "TGA": "W"}
COMPLEMENT = str.maketrans("ACGT", "TGCA")
# Gene models bridge errors of the reference with "introns" this short, which nothing splices.
LONGEST_FALSE_INTRON = 13


class Change(NamedTuple):
    """ALT replaces the bases from `start` to `end`. An insertion has `end` = `start` - 1."""

    start: int
    end: int
    alt: str


class Effect(NamedTuple):
    """What a change does to the protein: its consequence terms, and the codon's number from 1."""

    terms: tuple[str, ...] = ()
    protein_position: float = np.nan
    amino_acids: str = ""  # REF's and ALT's, as in "E/G", for a missense variant


def reverse_complement(bases: str) -> str:
    """Return the bases as the other strand reads them."""
    return bases.translate(COMPLEMENT)[::-1]


def _n_shared(one: str, other: str) -> int:
    """Count the characters that both texts start with."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((n for n, (a, b) in pairs if a != b), min(len(one), len(other)))


def change_of(pos: int, ref: str, alt: str) -> Change:
    """Return a VCF variant as a `Change`, without the bases that an indel's alleles share."""
    if len(ref) == len(alt):
        return Change(pos, pos + len(ref) - 1, alt)
    head = _n_shared(ref, alt)
    tail = _n_shared(ref[head:][::-1], alt[head:][::-1])
    return Change(pos + head, pos + len(ref) - 1 - tail, alt[head : len(alt) - tail])


class Transcript:
    """One protein-coding transcript, with its spliced sequence.

    `exons` and `coding` are ascending (start, end) on the contig, and `coding` includes the stop
    codon. `phase` is the number of coding bases before the first whole codon. `has_start` is false
    if the gene model lacks the start of the CDS.
    """

    def __init__(
        self,
        reference: Reference,
        contig: str,
        is_forward: bool,
        exons: list[tuple[int, int]],
        coding: list[tuple[int, int]],
        phase: int,
        has_start: bool,
    ) -> None:
        self.is_forward, self.has_start = is_forward, has_start and phase == 0
        self.exons, self.coding = exons, coding
        self._starts = [start for start, _ in exons]
        self._offsets = [0, *accumulate(end - start + 1 for start, end in exons)]
        spliced = "".join(reference.padded(contig, start, end - start + 1) for start, end in exons)
        self._rna = spliced if is_forward else reverse_complement(spliced)
        self._code = MITOCHONDRIAL_CODE if contig_key(contig) == "MT" else STANDARD_CODE
        self._cds_start, self._cds_end, _ = self._span(coding[0][0], coding[-1][1])
        # A CDS may begin inside a codon, whose missing bases are unknown.
        self._frame_start = self._cds_start - (3 - phase) % 3
        self._unknown = "N" * (self._cds_start - self._frame_start)
        self._reading = self._unknown + self._rna[self._cds_start :]
        self._n_coding = self._cds_end - self._frame_start

    def splice_terms(self, starts: np.ndarray, ends: np.ndarray) -> dict[str, np.ndarray]:
        """Return, for each splice term, which of the changes from `starts` to `ends` have it."""
        edges = np.array(self.exons)
        left, right = edges[:-1, 1] + 1, edges[1:, 0] - 1
        if not self.is_forward:
            left, right, starts, ends = -right[::-1], -left[::-1], -ends, -starts
        is_spliced = right - left >= LONGEST_FALSE_INTRON
        donors, acceptors = left[is_spliced], right[is_spliced]

        def touches(sites: np.ndarray, low: int, high: int) -> np.ndarray:
            return np.searchsorted(sites + low, ends, "right") > np.searchsorted(
                sites + high, starts
            )

        donor, acceptor = touches(donors, 0, 1), touches(acceptors, -1, 0)
        # Bases 3 to 6 of an intron have terms of their own, and are no splice region.
        region = (touches(donors, -3, 7) | touches(acceptors, -7, 3)) & ~touches(donors, 2, 5)
        return {
            "splice_donor_variant": donor,
            "splice_acceptor_variant": acceptor,
            "splice_region_variant": region & ~donor & ~acceptor,
        }

    def near_coding(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Return which changes lie in or next to the CDS. Only those can have an `effect`."""
        low, high = np.array(self.coding).T
        return np.searchsorted(low - 1, ends, "right") > np.searchsorted(high + 1, starts)

    def effect(self, change: Change) -> Effect:
        """Return what one change does to the protein. Splice terms come from `splice_terms`."""
        start, end, is_exonic = self._span(change.start, change.end)
        if end <= self._cds_start or start >= self._cds_end or (start == end and not is_exonic):
            return Effect()
        at = max(start, self._cds_start) - self._frame_start
        position = (at + 2) // 3 if start == end else at // 3 + 1
        if not is_exonic:
            return Effect((), position)
        alt = change.alt if self.is_forward else reverse_complement(change.alt)
        if start < self._cds_start or end > self._cds_end or "N" in alt:
            return Effect(self._terms_across_an_end(start, end, alt), position)
        stop = at + end - start
        first, last = at - at % 3, min(stop + -stop % 3, self._n_coding)
        old_codons = self._reading[first:last]
        new_codons = self._reading[first:at] + alt + self._reading[stop : stop + -stop % 3]
        old, new = self._translate(old_codons), self._translate(new_codons)
        if STOP in old and first + 3 * old.index(STOP) + 3 < self._n_coding:
            old, new = _with_selenocysteine(old_codons, old), _with_selenocysteine(new_codons, new)
        if len(alt) == end - start:
            term = self._substitution_terms(start, end, alt, old, new)
            return Effect(term, position, f"{old}/{new}" if "missense_variant" in term else "")
        return Effect(
            self._indel_terms(start, end, alt, (old_codons, new_codons), old, new), position
        )

    def _span(self, low: int, high: int) -> tuple[int, int, bool]:
        """Return the slice of the RNA from `low` to `high`, and whether both ends are in exons."""
        (before, low_inside), (until, high_inside) = self._place(low), self._place(high)
        until += high_inside
        is_exonic = low_inside or high_inside if low > high else low_inside and high_inside
        size = self._offsets[-1]
        return (
            (before, until, is_exonic)
            if self.is_forward
            else (size - until, size - before, is_exonic)
        )

    def _place(self, pos: int) -> tuple[int, bool]:
        """Return the number of exonic bases left of a position, and whether it is exonic itself."""
        exon = bisect_right(self._starts, pos) - 1
        if exon < 0 or pos > self.exons[exon][1]:
            return self._offsets[exon + 1], False
        return self._offsets[exon] + pos - self._starts[exon], True

    def _translate(self, bases: str) -> str:
        peptide = "".join(self._code.get(bases[i : i + 3], "X") for i in range(0, len(bases), 3))
        return STOP if peptide == STOP + "X" and len(bases) < 6 else peptide

    def _touches_start(self, start: int) -> bool:
        return self.has_start and start < self._cds_start + 3

    def _start_codon_moves(self, start: int, end: int, alt: str) -> bool:
        """Is ATG gone from its distance from the transcript's 5' end? Unknown without a UTR."""
        changed = self._rna[:start] + alt + self._rna[end : self._cds_end]
        has_utr = self._cds_start > 0 and end <= self._cds_end
        return has_utr and changed[self._cds_start : self._cds_start + 3] != "ATG"

    def _cds_is_cut(self, start: int, end: int, alt: str) -> bool:
        """Does an indel at the start codon leave neither that codon in place nor the CDS whole?"""
        changed = self._rna[:start] + alt + self._rna[end : self._cds_end]
        in_place = self._cds_start > 0 and changed.startswith(self._rna[: self._cds_start] + "ATG")
        return not in_place and not changed.endswith(self._rna[self._cds_start : self._cds_end])

    def _terms_across_an_end(self, start: int, end: int, alt: str) -> tuple[str, ...]:
        if "N" in alt:
            return ("frameshift_variant",) * ((len(alt) - end + start) % 3 > 0)
        is_indel = len(alt) != end - start
        if self._touches_start(start) and (
            self._start_codon_moves(start, end, alt)
            or (is_indel and self._cds_is_cut(start, end, alt))
        ):
            return ("start_lost",)
        if is_indel and start >= self._cds_start and not self._stop_stays(start, end, alt):
            return ("stop_lost",) * self._ends_in_stop(self._rna)
        return ()

    def _ends_in_stop(self, rna: str) -> bool:
        return self._code.get(rna[self._cds_end - 3 : self._cds_end]) == STOP

    def _stop_stays(self, start: int, end: int, alt: str) -> bool:
        return self._ends_in_stop(self._rna[:start] + alt + self._rna[end:])

    def _substitution_terms(
        self, start: int, end: int, alt: str, old: str, new: str
    ) -> tuple[str, ...]:
        terms: tuple[str, ...] = ()
        if self._touches_start(start) and (old != new or self._start_codon_moves(start, end, alt)):
            terms += ("start_lost",)
        if (STOP in old) != (STOP in new):
            terms += ("stop_lost",) if STOP in old else ("stop_gained",)
        if terms or "X" in old + new or (STOP in old and old.find(STOP) == new.find(STOP)):
            return terms
        return ("synonymous_variant",) if old == new else ("missense_variant",)

    def _indel_terms(
        self, start: int, end: int, alt: str, codons: tuple[str, str], old: str, new: str
    ) -> tuple[str, ...]:
        growth, codon = len(alt) - end + start, (start - self._frame_start) // 3
        is_partial = self._n_coding - 3 * codon < 3
        stop_lost = STOP in old and STOP not in new
        stop_kept = not (is_partial or stop_lost) and self._protein_is_whole(codon, old, new)
        frameshift = growth % 3 > 0 and not (is_partial or stop_kept)
        before_stop = new[: new.find(STOP) + 1] or new
        inserts = growth > 0 and not frameshift and _extends(before_stop, old)
        deletes = growth < 0 and not (frameshift or is_partial) and _is_cut_from(*codons)
        start_lost = False
        if self._touches_start(start):
            is_cut = self._cds_is_cut(start, end, alt)
            inserts &= is_cut or not new.endswith(old)
            start_lost = (
                (is_cut and not (inserts or deletes))
                or self._start_codon_moves(start, end, alt)
                or (codon == 0 and new not in ("", "X") and not _extends(new, old))
            )
        is_other = not (frameshift or deletes or start_lost or _extends(new, old))
        found = {
            "start_lost": start_lost,
            "stop_lost": stop_lost,
            "stop_gained": STOP in new and STOP not in old and not stop_kept,
            "frameshift_variant": frameshift,
            "inframe_insertion": inserts and not start_lost,
            "inframe_deletion": deletes,
            "protein_altering_variant": is_other
            and len(old) != len(new)
            and STOP not in old[:1] + new[:1],
        }
        return tuple(term for term, applies in found.items() if applies)

    def _protein_is_whole(self, codon: int, old: str, new: str) -> bool:
        """Does an indel leave every amino acid, and the stop at most two codons from its place?"""
        if STOP in old and old.find(STOP) == new.find(STOP):
            return True
        n_residues = self._n_coding // 3 - self._ends_in_stop(self._rna)
        if codon >= n_residues and new.startswith(STOP):
            return True
        # Outside a repeat the next few codons settle it, and a protein may have 35,000.
        near = self._translate(self._reading[3 * codon : 3 * min(codon + len(old) + 5, n_residues)])
        if not (new + near[len(old) :]).startswith(near[:5]):
            return False
        rest = self._translate(self._reading[3 * codon : 3 * n_residues])
        changed = new + rest[len(old) :]
        return changed.startswith(rest) and 0 < len(changed) - len(rest) < 3


def _with_selenocysteine(codons: str, peptide: str) -> str:
    """Read TGA as selenocysteine, since inside a CDS it is not a stop."""
    return "".join("U" if codons[3 * n : 3 * n + 3] == "TGA" else r for n, r in enumerate(peptide))


def _extends(longer: str, shorter: str) -> bool:
    return longer.startswith(shorter) or longer.endswith(shorter)


def _is_cut_from(old: str, new: str) -> bool:
    """Is `new` what remains when one run of bases is taken out of `old`?"""
    rest = new[_n_shared(old, new) :]
    return _extends(old, new) or (old.endswith(rest) and (len(old) - len(new)) % 3 == 0)
