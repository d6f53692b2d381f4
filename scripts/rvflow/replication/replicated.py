"""How many of each method's best gene-trait pairs another study has found."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from rvflow.config.settings.context import ANY_STUDY
from rvflow.replication.gene_lists import find_genes
from rvflow.replication.studies import StudyTable
from rvflow.runtime.errors import InputError, listing
from rvflow.runtime.left_out import leave_out

PAIR = ["trait", "gene_id"]
FEWEST_RANKS = 100


class Study(NamedTuple):
    traits: set[str]  # that it covers
    hits: set[tuple[str, str]]


def open_study(
    all_traits: Sequence[str],
    table: str | None,
    tables_by_trait: Mapping[str, str],
    traits: Mapping[str, Sequence[str]],
    **options: Any,
) -> Iterator[tuple[StudyTable, dict[str, Sequence[str]]]]:
    """Each table, with the names that our traits may have in it."""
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
    by_trait: dict[str, pd.DataFrame] = {}
    for table, names in open_study(traits, **settings):
        by_trait |= {
            trait: own.set_axis(range(own.shape[1]), axis=1)
            for trait, own in table.hits(names, notes).items()
        }
    given = pd.concat(by_trait, names=["trait", "line"]).astype("str").droplevel("line")
    trait_of_row, given = given.index, given.reset_index(drop=True)
    found = known_genes(f"The study '{name}'", f"context.studies.{name}", given, genes, notes)
    if absent := [trait for trait in traits if trait not in by_trait]:
        notes.append(f"The study '{name}' lacks {listing(absent)}. Its ranking leaves that out.")
    if given.empty:
        notes.append(f"The study '{name}' has no discovery for these traits.")
    return Study(set(by_trait), set(zip(trait_of_row[found.index], found, strict=True)))


def known_genes(
    source: str, origin: Path | str, given: pd.DataFrame, genes: pd.DataFrame, notes: list[str]
) -> pd.Series:
    """Do as `find_genes`, but count and note the unknown genes, and refuse a file of only those.

    Messages call the file `source`, and the account of what was left out calls it `origin`.
    """
    found = find_genes(given, genes)
    unknown = given[~given.index.isin(found.index)].drop_duplicates()
    n_given = len(given.drop_duplicates())
    examples = listing(next(filter(None, row), "") for row in unknown.fillna("").to_numpy())
    if n_given and found.empty:
        raise InputError(
            f"{source} names no gene of the gene model. It has {examples}, and the model has "
            f"{listing(genes[['gene_id', 'gene_name']].iloc[0])}. Use such IDs or symbols."
        )
    leave_out(origin, "gene", len(unknown), "the gene model lacks them")
    if len(unknown):
        notes.append(
            f"{source} names {n_given:,} genes, of which the gene model lacks {len(unknown):,}: "
            f"{examples}. Correct any that are misspelt."
        )
    return found


def replicate(
    results: pd.DataFrame, studies: Mapping[str, Study]
) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """For each study and method: its counts, and its best pairs in the order of their p-values."""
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
            own = best[best["method"] == method]
            found = pd.MultiIndex.from_frame(own[PAIR]).isin(study.hits)
            counts = {
                "study": name,
                "method": method,
                "n_traits": len(study.traits),
                "n_in_study": len(study.hits),
                "n_discoveries": own["significant"].sum(),
                "n_replicated": found[own["significant"]].sum(),
            }
            yield counts, own.assign(study=name, replicated=found, n_replicated=found.cumsum())
