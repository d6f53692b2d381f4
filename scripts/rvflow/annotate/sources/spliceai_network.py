"""Computes SpliceAI's delta scores by running its network on each gene's transcript."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from rvflow.annotate.networks.spliceai import (
    LONGEST_REF,
    MARGIN,
    SpliceAi,
    Variant,
    can_score,
    delta_scores,
)
from rvflow.annotate.source import Genome, Source
from rvflow.annotate.transcript import reverse_complement
from rvflow.formats.columns import SPLICEAI
from rvflow.formats.tables.reader import Table
from rvflow.runtime.errors import InputError, listing
from rvflow.runtime.progress import progress

TABLE_COLUMNS = ["NAME", "CHROM", "STRAND", "EXON_START", "EXON_END"]
DELTAS = ["DS_AG", "DS_AL", "DS_DG", "DS_DL", "DP_AG", "DP_AL", "DP_DG", "DP_DL"]


class Exons(NamedTuple):
    """The exons of one transcript."""

    contig: str
    is_forward: bool
    edges: np.ndarray  # the first and last base of each, ascending


class SpliceAiNetwork(Source):
    """A source of the largest of the four delta scores, for variants inside the transcript.

    The transcripts are the gene model's, unless `transcripts` is a table like SpliceAI's
    grch38.txt. `masked` drops gains at annotated splice sites, and losses elsewhere.
    """

    columns = (SPLICEAI,)
    rows_per_chunk, rows_per_batch = 10_000, 200

    def __init__(
        self, genome: Genome, weights: Path, masked: bool, transcripts: Path | None
    ) -> None:
        self._genome, self._masked, self._network = genome, masked, SpliceAi(weights)
        self._gene_column = "gene_name" if transcripts else "gene_id"
        self._exons = _read_table(transcripts, genome) if transcripts else _of_gene_model(genome)

    def applies_to(self, rows: pd.DataFrame) -> pd.Series:
        inside = np.zeros(len(rows), bool)
        for exons, gene_rows in self._by_gene(rows):
            inside[gene_rows] = rows["pos"].iloc[gene_rows].between(exons.edges[0], exons.edges[-1])
        return can_score(rows["ref"].str.len(), rows["alt"].str.len()) & inside

    def annotate(self, rows: pd.DataFrame) -> pd.DataFrame:
        return self.deltas(rows)[DELTAS[:4]].max(axis=1).to_frame(SPLICEAI)

    def deltas(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return the four scores and their offsets, for rows that the source applies to."""
        found = np.full((len(rows), len(DELTAS)), np.nan)
        for exons, gene_rows in progress(list(self._by_gene(rows)), "genes"):
            sites = rows.iloc[gene_rows]
            for row, pos, (ref, alt) in zip(
                gene_rows, sites["pos"], self.probabilities(exons, sites), strict=True
            ):
                offsets = exons.edges - pos
                boundary = offsets[np.abs(offsets).argmin()] if self._masked else None
                found[row] = np.concatenate(delta_scores(ref, alt, boundary))
        return pd.DataFrame(found, rows.index, DELTAS)

    def probabilities(
        self, exons: Exons, sites: pd.DataFrame
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return the network's output for each site's REF and ALT, in the genome's direction."""
        low = max(exons.edges[0], sites["pos"].min() - MARGIN)
        high = min(exons.edges[-1], sites["pos"].max() + LONGEST_REF + MARGIN)
        sequence = self._genome.reference.padded(exons.contig, low, high - low + 1)
        alleles = list(
            zip(sites["pos"].tolist(), sites["ref"].str.len().tolist(), sites["alt"], strict=True)
        )
        if exons.is_forward:
            return self._network.probabilities(
                sequence, [Variant(pos - low, n, alt) for pos, n, alt in alleles]
            )
        variants = [
            Variant(high - pos - n + 1, n, reverse_complement(alt)) for pos, n, alt in alleles
        ]
        outputs = self._network.probabilities(reverse_complement(sequence), variants)
        return [(ref[::-1], alt[::-1]) for ref, alt in outputs]

    def _by_gene(self, rows: pd.DataFrame) -> Iterator[tuple[Exons, np.ndarray]]:
        for (contig, gene), gene_rows in rows.groupby(["chrom", self._gene_column]).indices.items():
            if exons := self._exons.get((self._genome.contig(contig), gene)):
                yield exons, gene_rows


def _of_gene_model(genome: Genome) -> dict[tuple[str, str], Exons]:
    parts = genome.transcripts
    has_exons = parts["gene_id"].isin(parts.loc[parts["feature"] == "exon", "gene_id"].unique())
    parts = parts[(parts["feature"] == "exon") | ~has_exons]
    edges = parts[["start", "end"]].to_numpy()
    return {
        (contig, gene): Exons(contig, strand != "-", np.sort(edges[gene_rows], axis=None))
        for (contig, gene, strand), gene_rows in parts.groupby(
            ["chrom", "gene_id", "strand"]
        ).indices.items()
    }


def _read_table(path: Path, genome: Genome) -> dict[tuple[str, str], Exons]:
    table = Table(path, TABLE_COLUMNS)
    if absent := [name for name in TABLE_COLUMNS if not table.find(name)]:
        raise InputError(
            f"{path} lacks column {listing(absent)}. Give a table like SpliceAI's grch38.txt."
        )
    rows = table.read([table.find(name) or name for name in TABLE_COLUMNS]).astype("str")
    for name in rows.columns[3:]:
        table.reject(
            rows[name],
            ~rows[name].str.fullmatch(r"\d+(,\d+)*,?"),
            "is not a list of positions. Correct it.",
        )
    found = {}
    for name, chrom, strand, starts, ends in rows.itertuples(index=False):
        if contig := genome.reference.find_contig(chrom):
            edges = [np.array(text.rstrip(",").split(","), np.int64) for text in (starts, ends)]
            found[contig, name] = Exons(contig, strand != "-", np.union1d(edges[0] + 1, edges[1]))
    # In another build, or under other contig names, its exons would meet none of the gene model's.
    ours = {
        (exons.contig, edge) for exons in _of_gene_model(genome).values() for edge in exons.edges
    }
    theirs = {(exons.contig, edge) for exons in found.values() for edge in exons.edges}
    if len(ours & theirs) <= 0.1 * min(len(ours), len(theirs)):
        raise InputError(
            f"The exons in {path} are not those of the gene model. Use a table of the same genome build."
        )
    return found


SOURCE = SpliceAiNetwork
