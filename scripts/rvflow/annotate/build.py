"""The annotation table and the gene table of a store."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.annotate.consequences import genes_and_consequences
from rvflow.annotate.user_tables import UserTable
from rvflow.columns import EXTERNAL_MAF, PLOF, PLOF_TERMS, STORE_ROW, VARIANT_KEY, consequence
from rvflow.errors import InputError, listing
from rvflow.files import atomic
from rvflow.formats import deeprvat
from rvflow.formats.fasta import Reference
from rvflow.formats.gene_model import read_gene_model
from rvflow.progress import progress
from rvflow.stats.frequency import maf_transform
from rvflow.store.annotations import save_annotations
from rvflow.store.frames import save_frame
from rvflow.store.genotypes import Store

log = logging.getLogger(__name__)


def annotate_from_gene_model(
    store: Path,
    reference_folder: Path,
    gene_model: Path,
    tables: Sequence[Path],
    exon_distance: int,
    folder: Path,
    gene_table: Path,
) -> None:
    reference = Reference(reference_folder)
    model = read_gene_model(gene_model, reference)

    def rows_of(variants: pd.DataFrame) -> pd.DataFrame:
        # A store made elsewhere may come from another build.
        contig = reference.contig(variants["chrom"].iloc[0], store)
        for site in variants.iloc[:: len(variants) // 100 + 1].itertuples():
            if not reference.has(contig, site.pos, site.ref):
                raise reference.mismatch(contig, site.pos, site.ref, store)
        return genes_and_consequences(
            variants.assign(chrom=contig), model, reference, exon_distance
        )

    found = _annotate(store, rows_of, tables, folder, gene_model)
    genes = model.genes.merge(found, how="left", on="gene_id", suffixes=("", "_in_store"))
    genes["chrom"] = genes["chrom_in_store"].fillna(genes["chrom"])
    _save_genes(gene_table, genes)


def annotate_from_deeprvat(
    store: Path, upstream: Path, tables: Sequence[Path], folder: Path, gene_table: Path
) -> None:
    ids = deeprvat.read_variants(upstream).groupby("chrom")
    genes = deeprvat.read_genes(upstream)

    def rows_of(variants: pd.DataFrame) -> pd.DataFrame:
        of_contig = ids.get_group(variants["chrom"].iloc[0])
        own = variants.rename_axis(STORE_ROW).reset_index().merge(of_contig, on=VARIANT_KEY)
        return deeprvat.read_annotations(upstream, own.set_index(STORE_ROW)[["id"]], genes)

    found = _annotate(store, rows_of, tables, folder, upstream / deeprvat.ANNOTATIONS)
    if found["gene_id"].duplicated().any():
        gene = found.loc[found["gene_id"].duplicated(), "gene_id"].iloc[0]
        raise InputError(
            f"{upstream / deeprvat.ANNOTATIONS} puts gene {gene} on several contigs. Keep one."
        )
    # Upstream's gene table has no positions, so a gene lies where its variants do.
    placed = found.merge(genes, on="gene_id")
    _save_genes(gene_table, pd.concat([placed, genes[~genes["gene_id"].isin(found["gene_id"])]]))


def _annotate(
    store_path: Path,
    rows_of: Callable[[pd.DataFrame], pd.DataFrame],
    table_paths: Sequence[Path],
    folder: Path,
    gene_source: Path,
) -> pd.DataFrame:
    """Write the annotation folder. Returns the place and size of each gene that has variants."""
    with Store(store_path) as store:
        variants = store.variants()
        n_called = store.n_samples - variants.pop("n_missing")
        variants["frequency"] = variants.pop("alt_count") / (2 * n_called.clip(lower=1))
    tables = [UserTable(path) for path in table_paths]
    found = []
    with atomic(folder) as draft:
        for contig, own in progress(variants.groupby("chrom", sort=False), "contigs"):
            rows = rows_of(own).join(own, on=STORE_ROW)
            if rows.empty:
                continue
            rows["gene_start"] = rows.groupby("gene_id")["pos"].transform("min")
            rows = rows.sort_values(["gene_start", "gene_id", STORE_ROW]).drop(columns="gene_start")
            rows = _with_derived_columns(rows.reset_index(drop=True))
            for table in tables:
                table.check_names_are_new(list(rows))
                rows = rows.join(table.columns_for(rows))
            leading = [*VARIANT_KEY, "gene_id", "AF", "MAF", "MAF_MB", PLOF]
            rest = [name for name in rows if name not in [*leading, STORE_ROW]]
            save_annotations(draft, contig, rows[[*leading, *rest, STORE_ROW]])
            places = rows.groupby(["gene_id", "chrom"], as_index=False, sort=False)["pos"]
            found.append(places.agg(pos="min", end="max", n_variants="size"))
        if not found:
            raise InputError(
                f"No variant lies in a gene of {gene_source}. The variants are on contig "
                f"{listing(variants['chrom'].unique())}. Use genes of the same genome build."
            )
        for table in tables:
            table.report_coverage()
    return pd.concat(found, ignore_index=True)


def _with_derived_columns(rows: pd.DataFrame) -> pd.DataFrame:
    """Imported columns stand, except that a variant is never rarer than it is in the store."""
    frequency = rows.pop("frequency")
    maf = np.minimum(frequency, 1 - frequency)
    if "MAF" in rows:
        # An imported frequency well above the store's must be another population's, as gnomAD's is.
        rows[EXTERNAL_MAF] = rows["MAF"].where(rows["MAF"] > 1.25 * maf)
        maf = np.fmax(maf, rows["MAF"])
    plof = rows.reindex(columns=map(consequence, PLOF_TERMS), fill_value=0).max(axis=1)
    derived = {"AF": frequency, "MAF_MB": maf_transform(maf), PLOF: plof}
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
