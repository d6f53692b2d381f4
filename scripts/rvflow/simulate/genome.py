"""Invented chromosomes with genes, and variants whose consequences follow from the sequence."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from rvflow.formats.columns import VARIANT_KEY

BASES = np.array(list("TCAG"))
# The standard genetic code, with codons counted in the order of BASES.
AMINO_ACIDS = np.array(list("FFLLSSSSYY**CC*WLLLLPPPPHHQQRRRRIIIMTTTTNNKKSSRRVVVVAAAADDEEGGGG"))
CODONS = np.array(list(product(range(4), repeat=3)))
T, C, A, G = 0, 1, 2, 3
KIND_FRACTIONS = {
    "stop": 0.025,
    "frameshift": 0.015,
    "splice": 0.005,
    "missense": 0.33,
    "synonymous": 0.2,
}
INTRON, SPACER, CODONS_PER_EXON = 400, 700, 100
SIZE_SPREAD = 0.6


@dataclass(frozen=True)
class Chromosome:
    """An invented chromosome: its bases, its genes as lines of a GTF file, and its variants."""

    name: str
    sequence: str
    gtf: list[str]
    variants: pd.DataFrame  # chrom pos ref alt gene_id kind, in genome order


def gene_sizes(rng: np.random.Generator, n_genes: int, mean: int) -> np.ndarray:
    """Draw each gene's number of variants: log-normal with about this mean, and at least 3."""
    sizes = rng.lognormal(0, SIZE_SPREAD, n_genes)
    return np.maximum(np.round(sizes * mean / sizes.mean()), 3).astype(int)


def simulate_chromosome(
    rng: np.random.Generator, name: str, gene_numbers: np.ndarray, sizes: np.ndarray
) -> Chromosome:
    """Invent a chromosome of the numbered genes, each with about its `sizes` of variants."""
    pieces, gtf, tables = [], [], []
    offset = 0
    for number, size in zip(gene_numbers, sizes, strict=True):
        sequence, exons, places, alts, kinds = _gene(rng, size)
        stop = exons[-1, 1] - 2, exons[-1, 1]
        features: list[tuple[str, int, int]] = [("exon", start, end) for start, end in exons]
        features += [("CDS", start, end) for start, end in exons[:-1]]
        features += [("CDS", exons[-1, 0], stop[0] - 1), ("stop_codon", *stop)]
        features = [
            (feature, exons[0, 0], exons[-1, 1]) for feature in ("gene", "transcript")
        ] + features
        strand = rng.choice(["+", "-"])
        if strand == "-":
            last = len(sequence) - 1
            sequence, places, alts = sequence[::-1] ^ 2, last - places, alts ^ 2  # T-A and C-G
            features = [(feature, last - end, last - start) for feature, start, end in features]
        gene_id = f"SIMG{number:06d}"
        of_gene = f'gene_id "{gene_id}"; gene_name "GENE{number}"; gene_type "protein_coding";'
        for feature, start, end in features:
            of_transcript = "" if feature == "gene" else f' transcript_id "{gene_id}.1";'
            phase = 0 if feature in ("CDS", "stop_codon") else "."
            fields = (
                name,
                "rvflow",
                feature,
                offset + start + 1,
                offset + end + 1,
                ".",
                strand,
                phase,
            )
            gtf.append("\t".join(map(str, [*fields, of_gene + of_transcript])) + "\n")
        # A frameshift deletes the base after its anchor, where that is left-aligned already.
        deleted = np.where(kinds == "frameshift", BASES[sequence[places + 1]], "")
        usable = (kinds != "frameshift") | (sequence[places] != sequence[places + 1])
        ref = BASES[sequence[places]]
        alleles = {"ref": ref + deleted, "alt": np.where(kinds == "frameshift", ref, BASES[alts])}
        table = pd.DataFrame({"pos": offset + places + 1, **alleles, "kind": kinds})[usable]
        tables.append(table.assign(gene_id=gene_id))
        pieces.append(sequence)
        offset += len(sequence)
    variants = pd.concat(tables).assign(chrom=name).drop_duplicates(VARIANT_KEY)
    letters = np.frombuffer(b"TCAG", np.uint8)[np.concatenate(pieces)].tobytes().decode()
    return Chromosome(name, letters, gtf, variants.sort_values(VARIANT_KEY, ignore_index=True))


def _gene(rng: np.random.Generator, n_variants: int) -> tuple[np.ndarray, ...]:
    """Return a plus-strand gene's sequence and exons, and its variants' places, ALTs and kinds."""
    n_exons = max(2, round(n_variants / CODONS_PER_EXON))
    codons = rng.choice(np.flatnonzero(AMINO_ACIDS != "*"), n_exons * CODONS_PER_EXON)
    codons[0], codons[-1] = 16 * A + 4 * T + G, 16 * T + 4 * A + A
    exon_length = 3 * CODONS_PER_EXON
    starts = SPACER // 2 + np.arange(n_exons) * (exon_length + INTRON)
    exons = np.column_stack([starts, starts + exon_length - 1])
    sequence = rng.integers(0, 4, exons[-1, 1] + SPACER // 2, dtype=np.int8)
    coding: np.ndarray = (starts[:, None] + np.arange(exon_length)).ravel()
    sequence[coding] = CODONS[codons].ravel()
    splice_sites: np.ndarray = np.column_stack([exons[:-1, 1:] + [1, 2], exons[1:, :1] - [2, 1]])
    sequence[splice_sites] = G, T, A, G

    # Every SNV that the gene allows, by kind. Codons at an exon's edge are left alone.
    kind = np.full((len(sequence), 4), "", "U10")
    introns: np.ndarray = exons[:-1, 1:] + np.arange(20, INTRON - 20)
    kind[introns.ravel()] = "intronic"
    kind[splice_sites.ravel()] = "splice"
    digit = np.tile([16, 4, 1], len(codons))[:, None]
    codon_of_base = np.repeat(codons, 3)[:, None]
    changed = AMINO_ACIDS[codon_of_base + digit * (np.arange(4) - sequence[coding, None])]
    effect = np.where(changed == AMINO_ACIDS[codon_of_base], "synonymous", "missense")
    inner = (
        np.abs(np.arange(len(coding)) % exon_length - (exon_length - 1) / 2) < exon_length / 2 - 6
    )
    kind[coding[inner]] = np.where(changed == "*", "stop", effect)[inner]
    kind[np.arange(len(sequence)), sequence] = ""

    # A quarter of frameshifts are lost later, for not being left-aligned.
    fractions = KIND_FRACTIONS | {"frameshift": KIND_FRACTIONS["frameshift"] * 4 / 3}
    fractions["intronic"] = 1 - sum(fractions.values())
    chosen, kinds = [], []
    for name, count in zip(
        fractions, rng.multinomial(n_variants, list(fractions.values())), strict=True
    ):
        options = 4 * coding[inner] if name == "frameshift" else np.flatnonzero(kind == name)
        chosen.append(rng.choice(options, min(count, len(options)), replace=False))
        kinds += [name] * len(chosen[-1])
    return sequence, exons, *np.divmod(np.concatenate(chosen), 4), np.array(kinds)
