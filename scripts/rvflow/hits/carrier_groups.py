"""The mean trait among the carriers of each kind of variant in a hit's gene."""

import math
from collections.abc import Container, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtri

from rvflow.association.disclosure import FEWEST_SHARED, as_columns
from rvflow.formats.columns import MISSENSE, PAIR, PLOF, STORE_ROW, VARIANT_KEY
from rvflow.formats.tables.result_tables import read_in_pieces
from rvflow.hits.follow_up import HIT, read_hit_genes, with_sites
from rvflow.phenotypes.cohort import Cohort
from rvflow.stats.null import NullModel
from rvflow.units.genes import Gene, GeneSource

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
TOO_LIKE = "too like another result"
MEASURED = ["group", "n_variants", "n_people", "mean", "low", "high", "expected", "note"]
SCORE_COLUMNS = ["gene_id", *VARIANT_KEY, "score"]


def scores_of_hits(variant_scores: Path | None, hits: pd.DataFrame) -> pd.DataFrame:
    """Read DeepRVAT's variant scores in the hits' genes. Without a file, the table has no rows."""
    pieces = read_in_pieces(variant_scores, usecols=SCORE_COLUMNS) if variant_scores else []
    kept = [piece[piece["gene_id"].isin(hits["gene_id"])] for piece in pieces]
    table = pd.concat(kept) if kept else pd.DataFrame(columns=SCORE_COLUMNS, dtype="str")
    return table[SCORE_COLUMNS].astype({"pos": int, "score": float})


def scores_by_gene(
    source: GeneSource, hits: pd.DataFrame, scores: pd.DataFrame
) -> dict[str, pd.Series]:
    """Return each gene's variant scores, indexed by store row, from what `scores_of_hits` gives."""
    placed = with_sites(scores, source, hits.drop_duplicates("gene_id")).set_index(STORE_ROW)
    return dict(iter(placed.groupby("gene_id")["score"]))


def carrier_groups(
    source: GeneSource,
    hits: pd.DataFrame,
    cohort: Cohort,
    scores: Mapping[str, pd.Series],
    shareable: pd.DataFrame,
) -> list[pd.DataFrame]:
    """Return two tables with a row for each hit and carrier group: one to share, and the whole.

    The first has means only for the groups that `shareable` lists by trait and gene. `scores` are
    those of `scores_by_gene`.
    """
    traits, shown = (
        hits.groupby("gene_id")["trait"].unique(),
        shareable.groupby(PAIR)["group"].agg(set),
    )
    values = dict(zip(cohort.traits, cohort.values, strict=True))
    shared: list[dict[str, Any]] = []
    whole: list[dict[str, Any]] = []
    for contig_hits, nulls in cohort.by_contig(hits):
        for gene in read_hit_genes(source, contig_hits, with_missing=False):
            groups = group_of_variant(gene, scores.get(gene.gene_id))
            for trait in traits[gene.gene_id]:
                hit, null = {"trait": trait, "gene_id": gene.gene_id}, nulls[trait]
                given = as_columns(gene.genotypes, null.analysed), groups, values[trait], null
                chosen = shown.get((trait, gene.gene_id), ())
                shared += [hit | row for row in group_rows(*given, chosen)]
                whole += [hit | row for row in group_rows(*given)]
    types = dict.fromkeys(PAIR, "str") | dict.fromkeys(["n_variants", "n_people"], "Int64")
    tables = (pd.DataFrame(rows, columns=[*PAIR, *MEASURED]) for rows in (shared, whole))
    return [hits[HIT].drop_duplicates().merge(table.astype(types)) for table in tables]


def group_of_variant(gene: Gene, scores: pd.Series | None) -> np.ndarray:
    """Return the name of each variant's group. `scores` are indexed by store row."""
    score = (pd.Series(dtype=float) if scores is None else scores).reindex(gene.variants).to_numpy()
    by_score = [score >= HIGH_SCORE, score >= LOW_SCORE, score < LOW_SCORE]
    return np.select(
        [gene.columns[PLOF] > 0, *by_score, gene.columns[MISSENSE] > 0], GROUPS[:-1], GROUPS[-1]
    )


def group_members(
    counts: sparse.csc_array, groups: np.ndarray
) -> tuple[np.ndarray, sparse.csc_array]:
    """Return the names of the groups that have a carrier, and samples x those groups, 1 if in it.

    `counts` is samples x variants of allele counts, and `groups` names each variant's group.
    """
    names = np.array(GROUPS)
    members = (counts @ sparse.csc_array(1.0 * (groups[:, None] == names))).sign()
    is_carried = members.count_nonzero(axis=0) > 0
    return names[is_carried], members[:, is_carried]


def enough_cases(n_cases: Any, n_people: Any) -> Any:
    """Tell whether both the cases and the controls of a group are enough to count in public."""
    return np.minimum(n_cases, n_people - n_cases) >= FEWEST_SHARED


def group_rows(
    counts: sparse.csc_array,
    groups: np.ndarray,
    trait: np.ndarray,
    null: NullModel,
    shown: Container[str] | None = None,
) -> Iterator[dict[str, Any]]:
    """Yield a row for each group that has a carrier, and one for everyone else.

    `counts` is samples x variants of allele counts, and `groups` names each variant's group. With
    `shown`, the other groups get a reason in place of a mean. Their people join everyone else, or
    the means, which add up to the cohort's, would give theirs away.
    """
    names, members = group_members(counts, groups)
    is_carried, rest = counts.count_nonzero(axis=0) > 0, null.analysed.copy()
    for number, name in enumerate(names.tolist()):
        people = members[:, [number]].indices
        if shown is None or name in shown:
            row, rest[people] = _summary(people, trait, null), False
        else:
            row = _too_few(people, trait, null) or {"n_people": len(people), "note": TOO_LIKE}
        if "n_people" in row:
            row["n_variants"] = (is_carried & (groups == name)).sum()
        yield {"group": name, "note": ""} | row
    if len(people := np.flatnonzero(rest)):
        row = _summary(people, trait, null)
        if shown is not None:
            row = _too_few(people, trait, null) or _coarse(row)
        yield {"group": EVERYONE_ELSE, "note": ""} | row


def _too_few(people: np.ndarray, trait: np.ndarray, null: NullModel) -> dict[str, Any] | None:
    if len(people) < FEWEST_SHARED:
        return {"note": f"under {FEWEST_SHARED} people"}
    if null.binary and not enough_cases(trait[people].sum(), len(people)):
        return {"n_people": len(people), "note": f"under {FEWEST_SHARED} cases or controls"}
    return None


def _coarse(summary: dict[str, Any]) -> dict[str, Any]:
    """Round a summary, as exact means of all groups would give away the few people in two."""
    decimals = -math.floor(math.log10((summary["high"] - summary["low"]) / 2))
    return {name: round(value, decimals) for name, value in summary.items()} | {
        "n_people": summary["n_people"]
    }


def _summary(people: np.ndarray, trait: np.ndarray, null: NullModel) -> dict[str, Any]:
    """Return the mean residual with its interval, or the fraction of cases with Wilson's."""
    n, residuals = len(people), null.residuals[people]
    if not null.binary:
        mean, reach = residuals.mean(), Z_95 * np.sqrt(null.dispersion / n)
        return {"n_people": n, "mean": mean, "low": mean - reach, "high": mean + reach}
    n_cases = trait[people].sum()
    fraction, z2 = n_cases / n, Z_95**2
    centre = (n_cases + z2 / 2) / (n + z2)
    reach = Z_95 * np.sqrt(n * fraction * (1 - fraction) + z2 / 4) / (n + z2)
    interval = {"low": centre - reach, "high": centre + reach}
    return {"n_people": n, "mean": fraction, **interval, "expected": fraction - residuals.mean()}
