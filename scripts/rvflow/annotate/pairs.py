"""Makes the rows of the annotation table: each pair of a variant and a gene that it lies in.

The pairs come with the columns that need no source, such as frequencies and consequences. They are
stored in a folder with a file for each contig, in which a gene's rows lie together.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.annotate.consequences import genes_and_consequences
from rvflow.annotate.source import Genome
from rvflow.formats import deeprvat
from rvflow.formats.columns import (
    EXTERNAL_MAF,
    GENE_CONTEXT,
    PLOF,
    PLOF_TERMS,
    STORE_ROW,
    VARIANT_KEY,
    consequence,
)
from rvflow.formats.genomes.fasta import Reference
from rvflow.formats.genomes.gene_model import read_gene_model
from rvflow.runtime.errors import InputError, listing
from rvflow.runtime.files import atomic
from rvflow.runtime.left_out import GENOTYPES, counting_part, leave_out
from rvflow.runtime.progress import progress
from rvflow.stats.frequency import maf_transform
from rvflow.store.annotations import contig_file
from rvflow.store.frames import load_frame, save_frame
from rvflow.store.genotypes import Store

log = logging.getLogger(__name__)
KIND = "variant-gene table"
FAR_FROM_EXONS = "they are too far from any protein-coding exon (annotations.exon_distance)"
CONTIGS, TRANSCRIPTS = "_contigs.parquet", "_transcripts.parquet"


def pairs_from_gene_model(
    store: Path,
    reference_folder: Path,
    gene_model: Path,
    exon_distance: int,
    folder: Path,
    gene_table: Path,
    exon_sources: Sequence[str] = (),
) -> None:
    """Pair each stored variant with the genes that have an exon within `exon_distance` bases.

    The pairs and the chosen transcripts go to `folder`. `gene_table` gets a row for each
    protein-coding gene, with its place and its number of variants.
    """
    reference = Reference(reference_folder)
    model = read_gene_model(gene_model, reference, exon_sources=exon_sources)
    for reason, number in model.left_out.items():
        leave_out(gene_model, "gene", number, reason)
    context = model.genes.set_index("gene_id").filter(GENE_CONTEXT)

    def rows_of(variants: pd.DataFrame) -> pd.DataFrame:
        # A store made elsewhere may come from another build.
        contig = reference.contig(variants["chrom"].iloc[0], store)
        for site in variants.iloc[:: len(variants) // 100 + 1].itertuples():
            if not reference.has(contig, site.pos, site.ref):
                raise reference.mismatch(contig, site.pos, site.ref, store)
        rows = genes_and_consequences(
            variants.assign(chrom=contig), model, reference, exon_distance
        )
        return rows.join(context, on="gene_id")

    with atomic(folder) as draft:
        found = _write_pairs(store, rows_of, draft, gene_model)
        save_frame(draft / TRANSCRIPTS, "transcript table", model.chosen)
    genes = model.genes.merge(found, how="left", on="gene_id", suffixes=("", "_in_store"))
    genes["chrom"] = genes["chrom_in_store"].fillna(genes["chrom"])
    _save_genes(gene_table, genes)


def pairs_from_deeprvat(store: Path, upstream: Path, folder: Path, gene_table: Path) -> None:
    """Write pairs and genes as `pairs_from_gene_model` does, from upstream DeepRVAT's folder."""
    ids = deeprvat.read_variants(upstream).groupby("chrom")
    genes = deeprvat.read_genes(upstream)

    def rows_of(variants: pd.DataFrame) -> pd.DataFrame:
        of_contig = ids.get_group(variants["chrom"].iloc[0])
        with_ids = variants.rename_axis(STORE_ROW).reset_index().merge(of_contig, on=VARIANT_KEY)
        return deeprvat.read_annotations(upstream, with_ids.set_index(STORE_ROW)[["id"]], genes)

    with atomic(folder) as draft:
        found = _write_pairs(store, rows_of, draft, upstream / deeprvat.ANNOTATIONS)
        if found["gene_id"].duplicated().any():
            gene = found.loc[found["gene_id"].duplicated(), "gene_id"].iloc[0]
            raise InputError(
                f"{upstream / deeprvat.ANNOTATIONS} puts gene {gene} on several contigs. Keep one."
            )
    # Upstream's gene table has no positions, so a gene lies where its variants do.
    placed = found.merge(genes, on="gene_id")
    _save_genes(gene_table, pd.concat([placed, genes[~genes["gene_id"].isin(found["gene_id"])]]))


def load_genome(reference_folder: Path, folder: Path) -> Genome:
    """Open the reference, with the transcripts that were saved beside the pairs in `folder`."""
    return Genome(Reference(reference_folder), load_frame(folder / TRANSCRIPTS, "transcript table"))


def load_pairs(folder: Path, part: tuple[int, int] = (1, 1)) -> Iterator[pd.DataFrame]:
    """Yield, contig by contig, the rows of one of several equal parts of the pairs.

    `part` is (number from 1, number of parts). The index numbers the rows of all contigs together.
    """
    contigs = load_frame(folder / CONTIGS, KIND)
    (number, n_parts), n_rows, first = part, contigs["n_rows"].sum(), 0
    low, high = n_rows * (number - 1) // n_parts, n_rows * number // n_parts
    for contig, size in zip(contigs["chrom"], contigs["n_rows"], strict=True):
        if max(low, first) < min(high, first + size):
            rows = load_frame(contig_file(folder, contig), KIND)
            yield rows.set_axis(rows.index + first).loc[low : high - 1].copy()
        first += size


def is_plof(rows: pd.DataFrame) -> pd.Series:
    """Return 1 for each row with a consequence among PLOF_TERMS, and 0 for the others."""
    return rows.reindex(columns=map(consequence, PLOF_TERMS), fill_value=0).max(axis=1)


def _write_pairs(
    store_path: Path,
    rows_of: Callable[[pd.DataFrame], pd.DataFrame],
    folder: Path,
    gene_source: Path,
) -> pd.DataFrame:
    """Write each contig's pairs, and return the place and size of each gene that has variants."""
    with Store(store_path) as store:
        variants = store.variants()
        n_called = store.n_samples - variants.pop("n_missing")
        variants["frequency"] = variants.pop("alt_count") / (2 * n_called.clip(lower=1))
    of_contig = variants.groupby("chrom", sort=False).indices

    def write(contig: str) -> pd.DataFrame | None:
        contig_variants = variants.iloc[of_contig[contig]]
        rows = rows_of(contig_variants).join(contig_variants, on=STORE_ROW)
        with counting_part(contig):
            n_outside = len(contig_variants) - rows[STORE_ROW].nunique()
            leave_out(GENOTYPES, "variant", n_outside, FAR_FROM_EXONS)
        if rows.empty:
            return None
        rows["gene_start"] = rows.groupby("gene_id")["pos"].transform("min")
        rows = rows.sort_values(["gene_start", "gene_id", STORE_ROW]).drop(columns="gene_start")
        save_frame(contig_file(folder, contig), KIND, _with_derived_columns(rows))
        places = rows.groupby(["gene_id", "chrom"], as_index=False, sort=False)["pos"]
        return places.agg(pos="min", end="max", n_variants="size")

    written = map(write, variants["chrom"].unique())
    found = [genes for genes in progress(written, "contigs", len(of_contig)) if genes is not None]
    if not found:
        raise InputError(
            f"No variant lies in a gene of {gene_source}. The variants are on contig "
            f"{listing(variants['chrom'].unique())}. Use genes of the same genome build."
        )
    genes = pd.concat(found, ignore_index=True)
    contigs = genes.groupby("chrom", as_index=False, sort=False).agg(n_rows=("n_variants", "sum"))
    save_frame(folder / CONTIGS, KIND, contigs)
    return genes


def _with_derived_columns(rows: pd.DataFrame) -> pd.DataFrame:
    """Add AF, MAF, MAF_MB and the pLoF flag.

    Imported columns stay as they are, except that a variant is never rarer than in the store.
    """
    frequency = rows.pop("frequency")
    maf = np.minimum(frequency, 1 - frequency)
    if "MAF" in rows:
        # An imported frequency well above the store's must be another population's, as gnomAD's is.
        rows[EXTERNAL_MAF] = rows["MAF"].where(rows["MAF"] > 1.25 * maf)
        maf = np.fmax(maf, rows["MAF"])
    derived = {"AF": frequency, "MAF_MB": maf_transform(maf), PLOF: is_plof(rows)}
    return rows.assign(MAF=maf, **{name: v for name, v in derived.items() if name not in rows})


def _save_genes(path: Path, genes: pd.DataFrame) -> None:
    genes = genes[["gene_id", "gene_name", "chrom", "pos", "end", "n_variants"]]
    genes = genes.fillna({"n_variants": 0}).astype(
        {"pos": "Int64", "end": "Int64", "n_variants": int}
    )
    save_frame(path, "gene table", genes)
    log.info(
        f"{(genes['n_variants'] > 0).sum():,} of {len(genes):,} protein-coding genes have variants"
    )
