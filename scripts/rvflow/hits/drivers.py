"""Finding the variants that drive each hit of a learned score, and its p-value without each."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rvflow.association.disclosure import FEWEST_SHARED
from rvflow.association.results import KEY, with_printed_p
from rvflow.association.score_tests import ANY_SCORE_METHOD, driver_candidates, score_outcomes
from rvflow.deeprvat.scoring import genes_to_score, score_gene
from rvflow.deepset.ensemble import Ensemble
from rvflow.formats.columns import STORE_ROW, VARIANT_KEY
from rvflow.formats.tables.result_tables import write_table
from rvflow.hits.follow_up import HIT, is_among, with_sites
from rvflow.phenotypes.cohort import Cohort, Nulls
from rvflow.stats.design import select
from rvflow.stats.null import NullModel
from rvflow.units.genes import Gene, GeneSource

MEASURED = [*KEY, "number", STORE_ROW, "score", "n_carriers", "n_carriers_left", "log_p_without"]
OF_VARIANT = [*VARIANT_KEY, "score", "n_carriers"]
OF_THE_REST = ["p_without", "neg_log10_p_without"]
COLUMNS = [*HIT, "method", "p", *OF_VARIANT, "n_carriers_left", *OF_THE_REST, "carries_the_hit"]


def find_drivers(
    source: GeneSource, hits: pd.DataFrame, ensemble: Ensemble, cohort: Cohort
) -> pd.DataFrame:
    """Return a row for each hit of a learned score and each variant that may drive it.

    The table has COLUMNS, and each driver's `number` among its gene's scored variants.
    """
    hits = hits[hits["method"].isin(ANY_SCORE_METHOD)]
    genes, by_gene = hits.drop_duplicates("gene_id"), dict(iter(hits.groupby("gene_id")))

    def rows_of(contig_hits: pd.DataFrame, nulls: Nulls) -> list[tuple[Any, ...]]:
        return [
            (trait, gene.gene_id, method, *row)
            for gene in genes_to_score(source, contig_hits.drop_duplicates("gene_id"), ensemble)
            for trait, method in by_gene[gene.gene_id][["trait", "method"]].to_numpy()
            for row in _without_each(gene, ensemble, nulls[trait], method)
        ]

    rows = [row for group in cohort.by_contig(hits) for row in rows_of(*group)]
    table = with_sites(pd.DataFrame(rows, columns=MEASURED), source, genes)
    table = table.sort_values("log_p_without", ascending=False, kind="stable")
    table = hits.drop(columns=["chrom", "pos"]).merge(table, on=KEY)
    without = table["log_p_without"].astype(float)
    return with_printed_p(table).assign(
        neg_log10_p_without=without.abs() / math.log(10),
        # A hit near the threshold falls with any variant, so half the evidence must go too.
        carries_the_hit=(without >= table["log_threshold"]) & (without > table["log_p"] / 2),
    )[[*COLUMNS, "number"]]


def _without_each(
    gene: Gene, ensemble: Ensemble, null: NullModel, method: str
) -> Iterator[tuple[Any, ...]]:
    """Yield the MEASURED values after KEY for each candidate driver, from a test without it."""
    whole, numbers = score_gene(gene, ensemble), np.arange(len(gene.variants))
    variant_scores = ensemble.baseline + ensemble.score_variants(gene.annotations)[-1]
    is_analysed = np.repeat(null.analysed[whole.samples], whole.sizes)
    n_carriers = np.bincount(whole.variants[is_analysed], minlength=len(numbers))
    for variant in driver_candidates(whole, null, method):
        kept = numbers != variant
        rest = replace(
            gene, annotations=gene.annotations[kept], genotypes=select(gene.genotypes, kept)
        )
        # People who carry other variants too are scored again, on those alone.
        left = next(
            score_outcomes([score_gene(rest, ensemble)], {"": null}, method, with_effect=False)
        )
        log_p = np.nan_to_num(left.log_p)
        yield (
            variant,
            gene.variants[variant],
            variant_scores[variant],
            n_carriers[variant],
            left.n_carriers,
            log_p,
        )


def write_drivers(
    table: pd.DataFrame, shareable: pd.DataFrame, shared: Path, per_person: Path
) -> None:
    """Write both tables. `shareable` has the drivers without which a p-value may be shared.

    The shared table says that a very rare variant carries a hit, but not which.
    """
    is_common = table["n_carriers"] >= FEWEST_SHARED
    table = table.astype(dict.fromkeys(["pos", "n_carriers", "n_carriers_left"], "Int64"))
    few_are_left = table["n_carriers_left"].between(1, FEWEST_SHARED - 1)
    blanked = table.assign(
        **{name: table[name].where(is_common) for name in OF_VARIANT},
        **{name: table[name].where(is_among(table, shareable)) for name in OF_THE_REST},
        n_carriers_left=table["n_carriers_left"].where(is_common & ~few_are_left),
    )
    write_table(shared, blanked.loc[is_common | table["carries_the_hit"], COLUMNS])
    write_table(per_person, table[COLUMNS])
