"""Testing a hit's single variants, and the missense variants of each of its amino acids."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rvflow.association.engine import Carriers
from rvflow.association.methods.monti import IMPACT
from rvflow.association.results import with_printed_p
from rvflow.formats.columns import (
    MISSENSE,
    PLOF,
    POLYPHEN,
    PROTEIN_POSITION,
    SIFT,
    STORE_ROW,
    VARIANT_KEY,
)
from rvflow.formats.tables.result_tables import write_table
from rvflow.phenotypes.cohort import Cohort, Nulls
from rvflow.stats.association import column_test
from rvflow.stats.design import split_by_group, weighted_sum
from rvflow.store.annotations import load_annotations
from rvflow.units.genes import Gene, GeneSource
from rvflow.units.masks import evaluate, with_unknown_as_mean

log = logging.getLogger(__name__)
HIT = ["trait", "gene_id", "gene_name"]
RESULT = ["n", "n_carriers", "beta", "se", "p", "neg_log10_p"]
COLUMNS = {
    "variants": [*HIT, *VARIANT_KEY, "consequence", PROTEIN_POSITION, "MAF", *RESULT],
    "positions": [*HIT, PROTEIN_POSITION, "n_variants", *RESULT],
}
MEASURED = ["trait", "gene_id", "n", "n_variants", "n_carriers", "log_p", "beta", "se"]
DESCRIBED_BY = {
    "variants": [STORE_ROW, "consequence", PROTEIN_POSITION, "MAF"],
    "positions": [PROTEIN_POSITION],
}
OPTIONAL = [PROTEIN_POSITION, SIFT, POLYPHEN]
Rows = tuple[list[Any], list[Any]]  # of variants, and of amino acids


def follow_up_tables(
    source: GeneSource, hits: pd.DataFrame, cohort: Cohort
) -> dict[str, pd.DataFrame]:
    """Return the tables "variants" and "positions", with a row for each hit and test within it.

    `hits` are rows of the gene results.
    """
    genes, traits = hits.drop_duplicates("gene_id"), hits.groupby("gene_id")["trait"].unique()

    def tables_of(contig_hits: pd.DataFrame, nulls: Nulls) -> dict[str, pd.DataFrame]:
        by_gene = [
            _of_gene(gene, {trait: nulls[trait] for trait in traits[gene.gene_id]})
            for gene in read_hit_genes(source, contig_hits)
        ]
        return {
            name: with_printed_p(
                pd.DataFrame(
                    [row for gene_rows in by_gene for row in gene_rows[kind]],
                    columns=[*MEASURED, *more],
                )
            )
            for kind, (name, more) in enumerate(DESCRIBED_BY.items())
        }

    by_contig = [tables_of(*group) for group in cohort.by_contig(hits)]
    # An empty table's columns have no type, and would take that of the others away.
    tables = {
        name: pd.concat([t[name] for t in by_contig if len(t[name])] or [by_contig[0][name]])
        for name in COLUMNS
    }
    tables["variants"] = with_sites(tables["variants"], source, genes)
    pairs = hits[HIT].drop_duplicates()
    return {name: pairs.merge(table) for name, table in tables.items()}


def read_hit_genes(
    source: GeneSource, hits: pd.DataFrame, with_missing: bool = True
) -> Iterator[Gene]:
    """Read each gene of the hits, with the annotations that describe its variants."""
    optional = [name for name in OPTIONAL if name in source.available]
    columns = ["MAF", PLOF, MISSENSE, *optional]
    return source.read(hits.drop_duplicates("gene_id"), columns, with_missing=with_missing)


def amino_acids(gene: Gene) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Group a gene's missense variants by their position in the protein.

    Returns the positions, each variant's index among them or -1, and each variant's weight.
    """
    columns = _with_optional(gene)
    places = columns[PROTEIN_POSITION]
    is_placed = (_kinds(gene) == "missense") & ~np.isnan(places)
    groups, weights = np.full(len(places), -1), np.zeros(len(places))
    labels, groups[is_placed] = np.unique(places[is_placed], return_inverse=True)
    weights[is_placed] = np.sqrt(with_unknown_as_mean(evaluate(IMPACT, columns)[is_placed]))
    return labels, groups, weights


def _with_optional(gene: Gene) -> dict[str, np.ndarray]:
    return dict.fromkeys(OPTIONAL, np.full(len(gene.variants), np.nan)) | gene.columns


def _kinds(gene: Gene) -> np.ndarray:
    is_kind = [gene.columns[PLOF] > 0, gene.columns[MISSENSE] > 0]
    return np.select(is_kind, ["plof", "missense"], "other")


def _of_gene(gene: Gene, nulls: Nulls) -> Rows:
    places = _with_optional(gene)[PROTEIN_POSITION]
    described = zip(gene.variants, _kinds(gene), places, gene.columns["MAF"], strict=True)
    variants = _group_tests(gene, nulls, np.arange(len(places)), np.ones(len(places)), [*described])
    labels, groups, weights = amino_acids(gene)
    positions = _group_tests(gene, nulls, groups, weights, [(label,) for label in labels])
    return list(variants), list(positions)


def with_sites(table: pd.DataFrame, source: GeneSource, genes: pd.DataFrame) -> pd.DataFrame:
    """Add the position and alleles to rows that name a gene and a variant of the store."""
    columns = [STORE_ROW, *VARIANT_KEY]
    sites = [
        load_annotations(source.annotations, contig_genes, columns)
        for _, contig_genes in genes.groupby("chrom")
    ]
    return table.merge(pd.concat(sites or [pd.DataFrame(columns=["gene_id", *columns])]))


def _group_tests(
    gene: Gene,
    nulls: Nulls,
    groups: np.ndarray,
    weights: np.ndarray,
    labels: list[Any],
) -> Iterator[tuple[Any, ...]]:
    """Yield a row for each group and trait, with the test of its variants' weighted sum."""
    for label, (members, genotypes) in zip(
        labels, split_by_group(gene.genotypes, groups), strict=True
    ):
        for trait, null in nulls.items():
            carriers = Carriers(genotypes, null)
            column = weighted_sum(genotypes, weights[members], 2 * carriers.frequency)
            if result := column_test(null, column):
                sizes = null.n, carriers.n_variants, carriers.n_carriers
                yield trait, gene.gene_id, *sizes, *result, *label


def is_among(table: pd.DataFrame, chosen: pd.DataFrame) -> np.ndarray:
    """Tell which rows of `table` agree with a row of `chosen` on all of its columns."""
    return pd.MultiIndex.from_frame(table[list(chosen)]).isin(pd.MultiIndex.from_frame(chosen))


def write_follow_up(
    table: pd.DataFrame, name: str, shareable: pd.DataFrame, shared: Path, per_person: Path
) -> None:
    """Write the table of that `name` whole, and with only the rows that can be shared."""
    is_shared = is_among(table, shareable)
    write_table(shared, table.loc[is_shared, COLUMNS[name]])
    write_table(per_person, table[COLUMNS[name]])
    log.info(
        f"{(~is_shared).sum():,} of {len(table):,} {name} could describe a few people, so they are "
        f"only in {per_person}."
    )
