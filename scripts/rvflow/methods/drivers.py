"""The variants that drive each hit of a learned score, and its p-value without each of them."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rvflow.columns import STORE_ROW, VARIANT_KEY
from rvflow.formats.result_tables import write_table
from rvflow.methods.follow_up import FEWEST_SHARED, with_sites
from rvflow.methods.genes import Gene, GeneSource
from rvflow.methods.results import KEY, with_printed_p
from rvflow.methods.score_tests import score_outcomes, variant_design
from rvflow.methods.scoring import genes_to_score, score_gene
from rvflow.methods.sharing import Nulls, by_share
from rvflow.model.ensemble import Ensemble
from rvflow.phenotypes.cohort import Cohort
from rvflow.settings import REGENIE_SCORES, SCORE_METHODS
from rvflow.stats.design import select
from rvflow.stats.null import NullModel
from rvflow.stats.score import score
from rvflow.store.scores import GeneScores

MOST_DRIVERS = 10
MEASURED = [*KEY, STORE_ROW, "score", "n_carriers", "n_carriers_left", "log_p_without"]
OF_VARIANT, OF_THE_REST = (
    [*VARIANT_KEY, "score", "n_carriers"],
    ["p_without", "neg_log10_p_without"],
)
COLUMNS = [
    "trait",
    "gene_id",
    "gene_name",
    "method",
    "p",
    *OF_VARIANT,
    "n_carriers_left",
    *OF_THE_REST,
    "carries_the_hit",
]


def find_drivers(
    source: GeneSource, hits: pd.DataFrame, ensemble: Ensemble, cohort: Cohort, n_workers: int = 1
) -> pd.DataFrame:
    hits = hits[hits["method"].isin([*SCORE_METHODS, REGENIE_SCORES])]
    genes, by_gene = hits.drop_duplicates("gene_id"), dict(iter(hits.groupby("gene_id")))

    def rows_of(some: pd.DataFrame, nulls: Nulls) -> list[tuple[Any, ...]]:
        return [
            (trait, gene.gene_id, method, *row)
            for gene in genes_to_score(source, some.drop_duplicates("gene_id"), ensemble)
            for trait, method in by_gene[gene.gene_id][["trait", "method"]].to_numpy()
            for row in _without_each(gene, ensemble, nulls[trait], method)
        ]

    rows = [row for own in by_share(rows_of, hits, cohort, n_workers) for row in own]
    table = with_sites(pd.DataFrame(rows, columns=MEASURED), source, genes)
    table = table.sort_values("log_p_without", ascending=False, kind="stable")
    table = hits.drop(columns=["chrom", "pos"]).merge(table, on=KEY)
    without = table["log_p_without"].astype(float)
    return with_printed_p(table).assign(
        neg_log10_p_without=without.abs() / math.log(10),
        # A hit near the threshold falls with any variant, so half the evidence must go too.
        carries_the_hit=(without >= table["log_threshold"]) & (without > table["log_p"] / 2),
    )[COLUMNS]


def _without_each(
    gene: Gene, ensemble: Ensemble, null: NullModel, method: str
) -> Iterator[tuple[Any, ...]]:
    whole, numbers = score_gene(gene, ensemble), np.arange(len(gene.variants))
    own_scores = ensemble.baseline + ensemble.score_variants(gene.annotations)[-1]
    is_analysed = np.repeat(null.analysed[whole.samples], whole.sizes)
    n_carriers = np.bincount(whole.variants[is_analysed], minlength=len(numbers))
    for variant in _candidates(whole, null, method):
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
            gene.variants[variant],
            own_scores[variant],
            n_carriers[variant],
            left.n_carriers,
            log_p,
        )


def _candidates(gene: GeneScores, null: NullModel, method: str) -> np.ndarray:
    """Those whose loss would weaken the test most, if the variants' scores simply added up."""
    u, _, variances, _ = score(null, variant_design(gene), with_covariance=False)
    varies = np.flatnonzero(variances)
    left = (u.sum() - u) * np.sign(u.sum()) / np.sqrt(variances.sum() - variances + 1e-300)
    orders = [left[varies], *([-np.abs(u[varies])] if method == "omnibus" else [])]
    return varies[np.unique(np.argsort(orders, axis=1)[:, : MOST_DRIVERS // len(orders)])]


def write_drivers(table: pd.DataFrame, shared: Path, per_person: Path) -> None:
    """The shared table says that a very rare variant carries a hit, but not which."""
    is_common = table["n_carriers"] >= FEWEST_SHARED
    table = table.astype({"pos": "Int64", "n_carriers": "Int64"})
    few_are_left = table["n_carriers_left"].between(1, FEWEST_SHARED - 1)
    blanked = table.assign(
        **{name: table[name].where(is_common) for name in OF_VARIANT},
        **{name: table[name].where(is_common & ~few_are_left) for name in OF_THE_REST},
    )
    write_table(shared, blanked[is_common | table["carries_the_hit"]])
    write_table(per_person, table)
