"""How many of each method's best gene-trait pairs another study has found."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from rvflow.config.settings.context import ANY_STUDY
from rvflow.formats.columns import PAIR
from rvflow.replication.gene_lists import find_genes_noting_unknown
from rvflow.replication.studies import StudyTable
from rvflow.runtime.errors import listing

FEWEST_RANKS = 100


class Study(NamedTuple):
    """What another study found, under this set's trait names and gene IDs."""

    traits: set[str]  # the set's traits that it covers
    hits: set[tuple[str, str]]  # pairs of trait and gene ID


def open_study(
    all_traits: Sequence[str],
    table: str | None,
    tables_by_trait: Mapping[str, str],
    traits: Mapping[str, Sequence[str]],
    **options: Any,
) -> Iterator[tuple[StudyTable, dict[str, Sequence[str]]]]:
    """Yield each table of a study, with the names that each of the set's traits may have in it."""
    if table:
        names = {trait: traits.get(trait, [trait]) for trait in all_traits}
        yield StudyTable(Path(table), False, **options), names
    for trait, path in tables_by_trait.items():
        yield StudyTable(Path(path), True, **options), {trait: []}


def read_study(
    name: str,
    settings: Mapping[str, Any],
    traits: Sequence[str],
    genes: pd.DataFrame,
    notes: list[str],
) -> Study:
    """Read a study's discoveries for `traits`, and add to `notes` what could not be matched."""
    by_trait: dict[str, pd.DataFrame] = {}
    for table, names in open_study(traits, **settings):
        by_trait |= {
            trait: hit_genes.set_axis(range(hit_genes.shape[1]), axis=1)
            for trait, hit_genes in table.hits(names, notes).items()
        }
    given = pd.concat(by_trait, names=["trait", "line"]).astype("str").droplevel("line")
    trait_of_row, given = given.index, given.reset_index(drop=True)
    found = find_genes_noting_unknown(
        f"The study '{name}'", f"context.studies.{name}", given, genes, notes
    )
    if absent := [trait for trait in traits if trait not in by_trait]:
        notes.append(
            f"The study '{name}' lacks {listing(absent)}. Only its other traits are compared."
        )
    if given.empty:
        notes.append(f"The study '{name}' has no discovery for these traits.")
    return Study(set(by_trait), set(zip(trait_of_row[found.index], found, strict=True)))


def replicate(
    results: pd.DataFrame, studies: Mapping[str, Study]
) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """Yield, for each study and method, a row of counts and the method's best gene-trait pairs.

    The pairs are in the order of their p-values, and `n_replicated` is the running count of those
    that the study found. Several studies are also pooled into one.
    """
    if len(studies) > 1:
        traits, hits = zip(*studies.values(), strict=True)
        studies = {**studies, ANY_STUDY: Study(set().union(*traits), set().union(*hits))}
    ranked = results.dropna(subset="log_p").sort_values(["log_p", *PAIR])
    for name, study in studies.items():
        covered = ranked[ranked["trait"].isin(study.traits)]
        rank = covered.groupby("method").cumcount() + 1
        last_hit = rank[covered["significant"]].to_numpy().max(initial=0)
        best = covered.assign(rank=rank)[rank <= max(2 * last_hit, FEWEST_RANKS)]
        for method in results["method"].unique():
            ranking = best[best["method"] == method]
            found = pd.MultiIndex.from_frame(ranking[PAIR]).isin(study.hits)
            counts = {
                "study": name,
                "method": method,
                "n_traits": len(study.traits),
                "n_in_study": len(study.hits),
                "n_discoveries": ranking["significant"].sum(),
                "n_replicated": found[ranking["significant"]].sum(),
            }
            yield counts, ranking.assign(study=name, replicated=found, n_replicated=found.cumsum())
