"""Within each hit: the trait among the carriers of each kind of variant, in groups fit to share."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtri

from rvflow.columns import MISSENSE, PLOF, STORE_ROW, VARIANT_KEY
from rvflow.formats.result_tables import read_in_pieces
from rvflow.methods.follow_up import FEWEST_SHARED, HIT, with_sites
from rvflow.methods.genes import Gene, GeneSource
from rvflow.phenotypes.cohort import Cohort
from rvflow.stats.design import as_matrix
from rvflow.stats.null import NullModel

Z_95 = float(ndtri(0.975))
HIGH_SCORE, LOW_SCORE = 0.5, 0.2
EVERYONE_ELSE = "everyone else"
GROUPS = [
    "pLoF",
    f"not pLoF, score {HIGH_SCORE} or more",
    f"not pLoF, score {LOW_SCORE} to {HIGH_SCORE}",
    f"not pLoF, score under {LOW_SCORE}",
    "missense",
    "other",
]
TRIMMED = f"without the carriers of its rarest variants, who are under {FEWEST_SHARED}"
TOO_LIKE = "too like its listed variants"
MEASURED = ["group", "n_variants", "n_people", "mean", "low", "high", "expected", "note"]
SCORE_COLUMNS = ["gene_id", *VARIANT_KEY, "score"]


def scores_of_hits(variant_scores: Path | None, hits: pd.DataFrame) -> pd.DataFrame:
    pieces = read_in_pieces(variant_scores, usecols=SCORE_COLUMNS) if variant_scores else []
    kept = [piece[piece["gene_id"].isin(hits["gene_id"])] for piece in pieces]
    table = pd.concat(kept) if kept else pd.DataFrame(columns=SCORE_COLUMNS, dtype="str")
    return table[SCORE_COLUMNS].astype({"pos": int, "score": float})


def carrier_groups(
    source: GeneSource, hits: pd.DataFrame, cohort: Cohort, scores: pd.DataFrame
) -> pd.DataFrame:
    """`hits` are rows of the gene results, and `scores` those of their variants, if there are any."""
    genes, traits = hits.drop_duplicates("gene_id"), hits.groupby("gene_id")["trait"].unique()
    placed = with_sites(scores, source, genes).set_index(STORE_ROW)
    scores_of = dict(iter(placed.groupby("gene_id")["score"]))
    values, rows = dict(zip(cohort.traits, cohort.values, strict=True)), []
    for some, nulls in cohort.by_contig(hits):
        for gene in source.read(
            some.drop_duplicates("gene_id"), [PLOF, MISSENSE], with_missing=False
        ):
            groups = _group_of_variant(gene, scores_of.get(gene.gene_id, pd.Series(dtype=float)))
            counts = as_matrix(gene.genotypes)
            rows += [
                {"trait": trait, "gene_id": gene.gene_id, **row}
                for trait in traits[gene.gene_id]
                for row in group_rows(
                    gene.genotypes.samples, counts, groups, values[trait], nulls[trait]
                )
            ]
    table = pd.DataFrame(rows, columns=["trait", "gene_id", *MEASURED])
    table = table.astype(
        {"trait": "str", "gene_id": "str", "n_variants": "Int64", "n_people": "Int64"}
    )
    return hits[HIT].drop_duplicates().merge(table)


def _group_of_variant(gene: Gene, scores: pd.Series) -> np.ndarray:
    score = scores.reindex(gene.variants).to_numpy()
    by_score = [score >= HIGH_SCORE, score >= LOW_SCORE, score < LOW_SCORE]
    return np.select(
        [gene.columns[PLOF] > 0, *by_score, gene.columns[MISSENSE] > 0], GROUPS[:-1], GROUPS[-1]
    )


def group_rows(
    people: np.ndarray,
    counts: sparse.csr_array,
    groups: np.ndarray,
    trait: np.ndarray,
    null: NullModel,
) -> Iterator[dict[str, Any]]:
    """`counts` is `people` x variants, and `groups` has each variant's.

    The variants with enough carriers have their effects shared too. A group must therefore not
    differ from those by a few people, whose values a subtraction would give. Whoever is withheld
    joins everyone else, for the same reason.
    """
    has_trait = null.analysed[people]
    people, counts = people[has_trait], counts[has_trait]
    n_carriers, rest = (counts > 0).sum(axis=0), null.analysed.copy()
    for group in GROUPS:
        chosen = (groups == group) & (n_carriers > 0)
        if not chosen.any():
            continue
        shared = chosen & (n_carriers >= FEWEST_SHARED)
        carries, shared_count = counts @ chosen > 0, counts @ shared
        row: dict[str, Any] = {"group": group, "note": ""}
        if shared.any() and 0 < (carries & (shared_count != 1)).sum() < FEWEST_SHARED:
            if shared_count.max() > 1:
                yield row | {"note": TOO_LIKE}
                continue
            chosen, carries, row["note"] = shared, shared_count > 0, TRIMMED
        row |= _summary(people[carries], trait, null)
        if "mean" in row:
            rest[people[carries]] = False
        yield row | ({"n_variants": chosen.sum()} if "n_people" in row else {})
    yield {"group": EVERYONE_ELSE, "note": ""} | _coarse(
        _summary(np.flatnonzero(rest), trait, null)
    )


def _coarse(summary: dict[str, Any]) -> dict[str, Any]:
    """Exact means of all groups would add up to the values of the few who are in two."""
    if "mean" not in summary:
        return summary
    decimals = -math.floor(math.log10((summary["high"] - summary["low"]) / 2))
    return {name: round(value, decimals) for name, value in summary.items()} | {
        "n_people": summary["n_people"]
    }


def _summary(people: np.ndarray, trait: np.ndarray, null: NullModel) -> dict[str, Any]:
    """The mean residual, or the share of cases with Wilson's interval."""
    n, residuals = len(people), null.residuals[people]
    if n < FEWEST_SHARED:
        return {"note": f"under {FEWEST_SHARED} people"}
    if not null.binary:
        mean, reach = residuals.mean(), Z_95 * np.sqrt(null.dispersion / n)
        return {"n_people": n, "mean": mean, "low": mean - reach, "high": mean + reach}
    n_cases = trait[people].sum()
    if min(n_cases, n - n_cases) < FEWEST_SHARED:
        return {"n_people": n, "note": f"under {FEWEST_SHARED} cases or controls"}
    share, z2 = n_cases / n, Z_95**2
    centre = (n_cases + z2 / 2) / (n + z2)
    reach = Z_95 * np.sqrt(n * share * (1 - share) + z2 / 4) / (n + z2)
    interval = {"low": centre - reach, "high": centre + reach}
    return {"n_people": n, "mean": share, **interval, "expected": share - residuals.mean()}
