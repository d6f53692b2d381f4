"""The one loop over genes: each gene's qualifying variants and their carriers, read once."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.columns import CADD_PHRED, STORE_ROW
from rvflow.errors import InputError, suggestion
from rvflow.progress import progress
from rvflow.settings import VariantFilter
from rvflow.stats.design import Design, from_columns
from rvflow.store.annotations import annotation_names, load_annotations
from rvflow.store.frames import load_frame
from rvflow.store.genotypes import MISSING, Store, split_by_size

log = logging.getLogger(__name__)
ANNOTATION_ROWS_PER_READ = 200_000


@dataclass(frozen=True)
class Gene:
    gene_id: str
    annotations: np.ndarray  # variants x the requested columns
    genotypes: Design  # minor allele counts, a column per variant


def genes_of_block(gene_table: Path, block: str = "1-of-1") -> pd.DataFrame:
    """Neighbouring genes that hold about an equal share of the variants."""
    number, n_blocks = map(int, block.split("-of-"))
    genes = load_frame(gene_table, "gene table").query("n_variants > 0")
    before = genes["n_variants"].cumsum() - genes["n_variants"]
    return genes[before * n_blocks // genes["n_variants"].sum() == number - 1]


def describe_filter(annotations: Path, variant_filter: VariantFilter) -> str:
    rule = f"MAF < {variant_filter.max_maf:g}"
    if variant_filter.min_cadd is None:
        return f"{rule}; no CADD filter, as it is off or CADD is not among the inputs"
    if CADD_PHRED not in annotation_names(annotations):
        return f"{rule}; no CADD filter, as no annotation table has {CADD_PHRED}"
    return f"{rule}; {CADD_PHRED} > {variant_filter.min_cadd:g} or unknown"


def check_annotations_exist(wanted: Sequence[str], available: Sequence[str]) -> None:
    if absent := [name for name in wanted if name not in available]:
        raise InputError(
            "\n".join(
                f"No annotation is named '{name}'. {suggestion(name, available)} Further columns "
                "come from `annotations: {tables: [...]}` in the config."
                for name in absent
            )
        )


def read_genes(
    store_path: Path,
    annotations: Path,
    genes: pd.DataFrame,
    variant_filter: VariantFilter,
    columns: Sequence[str],
    any_of: Sequence[str] = (),
    with_missing: bool = True,
) -> Iterator[Gene]:
    """Genes with a qualifying variant: one that passes the filter and has one of `any_of` set."""
    available = annotation_names(annotations)
    check_annotations_exist([*columns, *any_of], available)
    log.info(f"Variants: {describe_filter(annotations, variant_filter)}")
    min_cadd = variant_filter.min_cadd if CADD_PHRED in available else None
    needed = [STORE_ROW, "MAF", *columns, *any_of, *([] if min_cadd is None else [CADD_PHRED])]

    def gene_rows() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        for _, of_contig in genes.groupby("chrom", sort=False):
            for run in split_by_size(of_contig["n_variants"].to_numpy(), ANNOTATION_ROWS_PER_READ):
                rows = load_annotations(annotations, of_contig.iloc[run], needed)
                qualifies = (rows["MAF"] > 0) & (rows["MAF"] < variant_filter.max_maf)
                if min_cadd is not None:
                    qualifies &= ~(rows[CADD_PHRED] <= min_cadd)
                if any_of:
                    qualifies &= (rows[list(any_of)] > 0).any(axis=1)
                rows = rows[qualifies]
                variants, values = (
                    rows[STORE_ROW].to_numpy(),
                    rows[list(columns)].to_numpy(np.float32),
                )
                for gene_id, own in rows.groupby("gene_id", sort=False).indices.items():
                    yield gene_id, variants[own], values[own]

    with Store(store_path) as store:
        for gene_id, variants, values in progress(gene_rows(), "genes", len(genes)):
            calls = store.read_minor(variants, with_missing)
            counts = np.where(calls.data == MISSING, np.nan, calls.data)
            yield Gene(gene_id, values, from_columns(calls, counts))
