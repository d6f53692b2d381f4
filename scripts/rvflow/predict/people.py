"""The training people and the test people, with their traits, covariates and polygenic scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rvflow.formats.tables.reader import Table, as_text
from rvflow.phenotypes.coding import numeric
from rvflow.phenotypes.cohort import Cohort
from rvflow.phenotypes.hold_out import HELD_OUT
from rvflow.phenotypes.prepare import code_columns
from rvflow.phenotypes.tables import Sheets
from rvflow.runtime.errors import InputError
from rvflow.stats.ranks import rank_normalize


@dataclass(frozen=True)
class People:
    """The training people or the test people of a phenotype set."""

    rows: np.ndarray  # their places among the samples
    covariates: np.ndarray  # people x columns
    traits: Mapping[str, np.ndarray]  # a value for each person, NaN if missing


def split_people(
    cohort: Cohort, sheets: Sheets, coding: Mapping[str, Any]
) -> tuple[People, People]:
    """Return the training people and the test people. `coding` is passed to `code_columns`.

    The test people's columns are derived and ranked among themselves, and a trait that cannot be
    coded among them is not among their traits. They come in the order of their IDs, so that the
    bootstrap's resamples do not depend on the order of the store.
    """
    rows = np.flatnonzero(cohort.included)
    _, covariates = code_columns(sheets, cohort.included, [], **{**coding, "traits": []})
    values = dict(zip(cohort.traits, cohort.values[:, rows], strict=True))
    training = People(rows, covariates.to_numpy(float)[rows], values)

    is_binary = dict(zip(cohort.traits, cohort.binary, strict=True))
    types = {name: "binary" if is_binary[name] else "quantitative" for name in cohort.traits}
    fitted = {"traits": [name for name in coding["traits"] if name in types], "trait_types": types}
    traits, covariates = code_columns(
        sheets, is_held_out(cohort), [], **{**coding, **fitted}, failed={}
    )
    rows = np.flatnonzero(is_held_out(cohort) & covariates.notna().all(axis=1))
    rows = rows[sheets.samples[rows].argsort()]
    values = {
        name: rank_normalize(by_sample[rows])
        if cohort.rank_normalized and not binary
        else by_sample[rows]
        for name, (by_sample, binary) in traits.items()
    }
    return training, People(rows, covariates.to_numpy(float)[rows], values)


def is_held_out(cohort: Cohort) -> np.ndarray:
    """Mark the samples that are held out to test predictions."""
    return cohort.step_of_sample == cohort.steps.index(HELD_OUT)


def listed_scores(sheets: Sheets, columns: Mapping[str, str]) -> dict[str, np.ndarray]:
    """Read the polygenic scores that the user computed. `columns` names each trait's column."""
    found = sheets.read(list(dict.fromkeys(columns.values())))
    return {trait: numeric(found[name]) for trait, name in columns.items()}


def check_model_never_saw(test_ids: Sequence[str] | pd.Index, folds: Path) -> None:
    """Refuse a pretrained model whose table of folds lists any of the test people."""
    ids = as_text(Table(folds, ["fold"]).read(["sample"])["sample"])
    if n_seen := ids.isin(test_ids).sum():
        raise InputError(
            f"The pretrained model was trained on {n_seen:,} of the test people or on their "
            "relatives, so their traits would reach the predictions. Hold the same people out of "
            "the set that trains it, or remove `pretrained`."
        )
