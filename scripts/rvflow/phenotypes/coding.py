"""From a column's cells to numbers: traits of either kind, and categorical covariates."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from rvflow.errors import InputError, listing
from rvflow.formats.tables import COMMA_NUMBER, NUMBER, words
from rvflow.phenotypes.tables import Column

MAX_LEVELS = 1000
FEW_LEVELS = 5
CASE_WORDS = {"true": 1, "false": 0, "yes": 1, "no": 0, "case": 1, "control": 0}
MISSING_CODES = [-9, -99, -999, -9999]
BIOBANK_CODES = [-1, -3]  # UK Biobank's "do not know" and "prefer not to answer"


def numeric(column: Column, missing_values: Sequence[str] | None) -> np.ndarray:
    """One number per sample. `missing_values` is None until the user has thought about codes."""
    values = column.table.numbers(column.cells, missing_values or ())
    if missing_values is None:
        _refuse_missing_codes(column, values)
    return column.spread(values)


def _refuse_missing_codes(column: Column, values: np.ndarray) -> None:
    known = values[~np.isnan(values)]
    others = known[~np.isin(known, MISSING_CODES + BIOBANK_CODES)]
    # Small negative numbers are often real, but not in a measure that is otherwise never negative.
    is_amount = (others >= 0).all() and len(np.unique(others)) > 2 * FEW_LEVELS
    for code in MISSING_CODES + BIOBANK_CODES * int(is_amount):
        is_code = values == code
        if not is_code.any():
            continue
        # A real value lies among others, and is not much more frequent than its neighbours are.
        _, neighbours = np.unique(others[np.abs(others - code) <= -code / 3], return_counts=True)
        if is_code.sum() > 3 * neighbours.max(initial=0):
            column.table.reject(
                column.cells,
                pd.Series(is_code, column.cells.index),
                f"looks like a code for a missing value. Set `phenotypes: {{missing_values: "
                f"[{code}]}}`, or `missing_values: []` if it is a real value.",
            )


def trait_values(
    column: Column, declared: str | None, missing_values: Sequence[str] | None, notes: list[str]
) -> tuple[np.ndarray, bool]:
    """The trait, and whether it is binary."""
    text = words(column.cells, missing_values or ())
    if text.notna().any() and text.dropna().isin(CASE_WORDS).all():
        values = column.spread(text.map(CASE_WORDS).to_numpy(float))
    else:
        values = numeric(column, missing_values)
    return trait_type(values, column.cells.name, column.label, declared, notes)


def trait_type(
    values: np.ndarray, name: str, label: str, declared: str | None, notes: list[str]
) -> tuple[np.ndarray, bool]:
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    levels = distinct.tolist()
    if len(levels) < 2:
        raise InputError(f"{label} does not vary among the genotyped people. Leave it out.")
    # One stray code, such as 9 for unknown, must not turn a binary trait into a quantitative one.
    is_nearly_binary = (
        counts[np.isin(distinct, [0, 1, 2])].sum() > 0.95 * counts.sum()
        and (distinct % 1 == 0).all()
    )
    if declared == "quantitative" or (
        declared is None and len(levels) > FEW_LEVELS and not is_nearly_binary
    ):
        return values, False
    if levels == [1, 2]:
        notes.append(f"Trait '{name}' is coded 1/2: 1 is taken as control, 2 as case.")
        return values - 1, True
    if levels != [0, 1]:
        raise InputError(
            f"{label} has the values {listing(f'{level:g}' for level in levels)}. If it is "
            "binary, code controls as 0, cases as 1 and the rest as NA. If not, declare it in the "
            f"phenotype set: `trait_types: {{{name}: quantitative}}`."
        )
    return values, True


def covariate_values(
    name: str, column: Column, categorical: bool, missing_values: Sequence[str] | None
) -> dict[str, np.ndarray]:
    """The covariate, or an indicator for each of its levels but the first."""
    text = words(column.cells, missing_values or ())
    is_number = text.str.fullmatch(f"{NUMBER}|{COMMA_NUMBER}")
    if not categorical and (is_number.any() or text.isna().all()):
        why = f"is not a number. Correct it or, if '{name}' names groups, list it under `categorical`."
        column.table.reject(column.cells, text.notna() & ~is_number, why)
        return {name: numeric(column, missing_values)}
    if is_number[text.notna()].all():
        numeric(column, missing_values)  # refuses -9, which would otherwise be a level
    codes, levels = pd.factorize(text, sort=True)
    if len(levels) > min(MAX_LEVELS, max(len(text) // 2, 2)):
        raise InputError(
            f"{column.label} has {len(levels):,} different values for {len(text):,} people, such as "
            f"{listing(levels[:3])}. A categorical covariate may have one level per two people, and "
            f"{MAX_LEVELS:,} at most. Write it as plain numbers, or merge its levels."
        )
    code = column.spread(np.where(codes < 0, np.nan, codes))
    if len(levels) < 2:
        return {name: code}
    return {
        f"{name}={level}": np.where(np.isnan(code), np.nan, code == number)
        for number, level in enumerate(levels)
        if number > 0
    }
