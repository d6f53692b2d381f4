"""Finds the genes that a variant belongs to, and its consequences for each."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from rvflow.annotate.transcript import Transcript, change_of
from rvflow.formats.columns import AMINO_ACIDS, PROTEIN_POSITION, STORE_ROW, TERMS, consequence
from rvflow.formats.genomes.fasta import Reference
from rvflow.formats.genomes.gene_model import GeneModel


def genes_and_consequences(
    variants: pd.DataFrame, model: GeneModel, reference: Reference, exon_distance: int
) -> pd.DataFrame:
    """Return a row for each variant and gene, with STORE_ROW, `gene_id` and the `consequences`.

    `variants` are those of one contig in order of position, indexed by store row. A variant belongs
    to every gene that has an exon within `exon_distance` bases of it.
    """
    contig = variants["chrom"].iloc[0]
    rows = _near_exons(variants, model.exons[model.exons["chrom"] == contig], exon_distance)
    chosen = model.chosen[model.chosen["chrom"] == contig]
    return rows.join(consequences(rows.join(variants, on=STORE_ROW), chosen, reference))


def consequences(rows: pd.DataFrame, chosen: pd.DataFrame, reference: Reference) -> pd.DataFrame:
    """Return what each row's variant does to the transcript that `chosen` has for its gene.

    `rows` has pos, ref, alt and gene_id. The result has the same index, a 0/1 column for each of
    TERMS, the position in the protein, and the amino acids of a missense variant.
    """
    changes = list(map(change_of, *(rows[name].tolist() for name in ("pos", "ref", "alt"))))
    starts, ends = np.array([change[:2] for change in changes], np.int64).reshape(-1, 2).T
    flags = {term: np.zeros(len(rows), np.int8) for term in TERMS}
    positions, amino_acids = np.full(len(rows), np.nan, np.float32), [""] * len(rows)
    of_gene = rows.groupby("gene_id").indices
    for gene_id, transcript in _transcripts(chosen[chosen["gene_id"].isin(of_gene)], reference):
        gene_rows = of_gene[gene_id]
        for term, applies in transcript.splice_terms(starts[gene_rows], ends[gene_rows]).items():
            flags[term][gene_rows] = applies
        for row in gene_rows[transcript.near_coding(starts[gene_rows], ends[gene_rows])].tolist():
            terms, positions[row], amino_acids[row] = transcript.effect(changes[row])
            for term in terms:
                flags[term][row] = 1
    columns = {consequence(term): values for term, values in flags.items()}
    details = {PROTEIN_POSITION: positions, AMINO_ACIDS: pd.array(amino_acids, "str")}
    return pd.DataFrame(columns | details, rows.index)


def _transcripts(chosen: pd.DataFrame, reference: Reference) -> Iterator[tuple[str, Transcript]]:
    parts = list(chosen.itertuples())
    for gene_id, gene_rows in chosen.groupby("gene_id").indices.items():
        cds = [parts[row] for row in gene_rows if parts[row].feature == "CDS"]
        coding = [(part.start, part.end) for part in cds]
        exons = [
            (parts[row].start, parts[row].end) for row in gene_rows if parts[row].feature == "exon"
        ]
        is_forward = cds[0].strand != "-"
        first = cds[0 if is_forward else -1]
        phase = int(first.phase) if first.phase in ("1", "2") else 0
        shape = is_forward, exons or coding, coding, phase, not first.cds_start_NF
        yield gene_id, Transcript(reference, first.chrom, *shape)


def _near_exons(variants: pd.DataFrame, exons: pd.DataFrame, distance: int) -> pd.DataFrame:
    """Pair each variant with the genes that have an exon within `distance` bases of its REF."""
    starts = variants["pos"].to_numpy()
    ends = starts + variants["ref"].str.len().to_numpy() - 1
    low, high = exons["start"].to_numpy() - distance, exons["end"].to_numpy() + distance
    first = np.searchsorted(np.maximum.accumulate(ends), low)
    sizes = np.maximum(np.searchsorted(starts, high, side="right") - first, 0)
    exon = np.repeat(np.arange(len(exons)), sizes)
    variant = np.repeat(first - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())
    near = ends[variant] >= low[exon]
    pairs = {
        STORE_ROW: variants.index[variant[near]],
        "gene_id": exons["gene_id"].array[exon[near]],
    }
    return pd.DataFrame(pairs).drop_duplicates(ignore_index=True)
