"""Building a phenotype set's cohort from its settings and the user's tables."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rvflow.config.settings.cohort import KINSHIP_THRESHOLD
from rvflow.phenotypes.ancestry import group_sizes, load_probabilities
from rvflow.phenotypes.cohort import Cohort, fit_cohort
from rvflow.phenotypes.derive import Variables
from rvflow.phenotypes.each import each, raise_together
from rvflow.phenotypes.hold_out import hold_out
from rvflow.phenotypes.people import Selection
from rvflow.phenotypes.relatives import families, most_unrelated, read_related_pairs
from rvflow.phenotypes.tables import Sheets
from rvflow.runtime.errors import InputError, Problems, listing


def prepare_cohort(
    samples: pd.Index,
    tables: Sequence[Path],
    traits: Sequence[str],
    covariates: Sequence[str] = (),
    *,
    categorical: Sequence[str] = (),
    continuous: Sequence[str] = (),
    trait_types: Mapping[str, str] | None = None,
    rank_normalized: bool = True,
    correct_tails: bool = True,
    id_column: str | None = None,
    missing_values: Sequence[str] = (),
    real_negatives: Sequence[str] = (),
    derived: Mapping[str, Mapping[str, Any]] | None = None,
    source_columns: Sequence[str] = (),
    keep: Sequence[Path] = (),
    remove: Sequence[Path] = (),
    ancestry_table: Path | None = None,
    ancestry: str | None = None,
    min_probability: float = 0.5,
    kinship: Path | None = None,
    kinship_threshold: float = KINSHIP_THRESHOLD,
    unrelated: bool = True,
    models_relatives: bool = False,
    firth: bool = False,
    held_out: Mapping[str, Any] | None = None,
    allow_no_trait: bool = False,
) -> Cohort:
    """Choose a set's people, code its traits and covariates, and fit its null models.

    `source_columns` are the tables' columns that `derived` computes from, and `held_out` has the
    settings of `hold_out`. Who is analysed never depends on the traits, so that no trait's result
    depends on another. A trait that cannot be analysed is left out with its reason. It is an error
    if none remains, unless `allow_no_trait` is set.
    """
    notes: list[str] = []
    if not correct_tails:
        notes.append(
            "`correct_tails` is off, so binary and skewed traits can give false discoveries."
        )
    selection = Selection(samples)
    selection.apply_lists(keep, remove, notes)
    if ancestry_table:
        tables = [*tables, ancestry_table]
        probabilities = load_probabilities(ancestry_table)
        notes.append(
            f"Check that these are your cohort's ancestries: {group_sizes(probabilities)}."
        )
        if ancestry:
            selection.apply_ancestry(probabilities, ancestry, min_probability)
    problems, pairs = Problems(), np.empty((0, 2), int)
    if kinship:
        with problems.collect():
            pairs = read_related_pairs(Path(kinship), samples, kinship_threshold)
    if held_out:
        pairs = hold_out(selection, pairs, **held_out)
    failed: dict[str, InputError] = {}
    with problems.collect():
        coded_traits, table = code_columns(
            Sheets(tables, samples, id_column, missing_values, real_negatives),
            selection.included,
            notes,
            traits=traits,
            covariates=covariates,
            categorical=categorical,
            trait_types=trait_types or {},
            derived=derived or {},
            source_columns=source_columns,
            continuous=continuous,
            failed=failed,
        )
    if problems.messages:
        raise_together([InputError("\n".join(problems.messages)), *failed.values()])
    gaps = table[selection.included].isna().sum()
    if gaps.any():
        step = f"lacking a covariate (most often '{gaps.idxmax()}')"
        n_before = selection.included.sum()
        selection.narrow(step, table.notna().all(axis=1).to_numpy(), "Fill it in, or leave it out.")
        notes.append(
            f"{n_before - selection.included.sum():,} of {n_before:,} people are left out for {step}."
        )
    if kinship and unrelated:
        kept = most_unrelated(pairs, selection.included)
        selection.narrow("related to someone analysed", kept, f"Check {kinship}.")
    elif not models_relatives and (n_pairs := int(selection.included[pairs].all(axis=1).sum())):
        notes.append(
            f"{n_pairs:,} related pairs are analysed as if unrelated, which can inflate the tests. "
            "Set `whole_genome`."
        )
    return fit_cohort(
        coded_traits,
        table,
        rank_normalized,
        selection,
        families(pairs, len(samples)),
        notes,
        correct_tails,
        firth,
        failed=failed,
        listed_traits=traits,
        allow_no_trait=allow_no_trait,
    )


def code_columns(
    sheets: Sheets,
    among: np.ndarray,
    notes: list[str],
    *,
    traits: Sequence[str],
    covariates: Sequence[str],
    categorical: Sequence[str],
    trait_types: Mapping[str, str],
    derived: Mapping[str, Mapping[str, Any]],
    source_columns: Sequence[str],
    continuous: Sequence[str] = (),
    failed: dict[str, InputError] | None = None,
) -> tuple[dict[str, tuple[np.ndarray, bool]], pd.DataFrame]:
    """Return each trait's values and whether it is binary, and samples x coded covariates.

    Every sample gets a value, but derived ranks and residuals are taken only among those that
    `among` marks. Traits that cannot be coded go to `failed`. Without it they are an error.
    """
    if sheets.id_column and not sheets.has(sheets.id_column):
        raise InputError(
            f"No column '{sheets.id_column}' in {listing(sheets.paths)}. Correct `id_column`."
        )
    names = dict.fromkeys([*traits, *covariates, *source_columns])
    columns = [name for name in names if name not in derived]
    variables = Variables(sheets, columns, derived, categorical, among, notes, continuous)
    errors: dict[str, InputError] = {}

    def coded[Coded](
        code: Callable[[str], Coded], names: Sequence[str], failures: dict[str, InputError]
    ) -> dict[str, Coded]:
        derived_last = sorted(names, key=lambda name: name in derived)
        done = dict(each(code, derived_last, failures))
        return {name: done[name] for name in names if name in done}

    coded_traits = coded(
        lambda name: variables.trait(name, trait_types.get(name), notes),
        traits,
        errors if failed is None else failed,
    )
    indicators = coded(lambda name: variables.covariate(name, notes), covariates, errors).values()
    raise_together(errors.values())
    coded_covariates = {name: values for by_name in indicators for name, values in by_name.items()}
    return coded_traits, pd.DataFrame(coded_covariates, index=range(len(among)), copy=False)
