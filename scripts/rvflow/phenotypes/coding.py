"""From a column's cells to numbers: traits of either kind, and categorical covariates."""

from dataclasses import replace

import numpy as np
import pandas as pd

from rvflow.errors import InputError, listing
from rvflow.formats.tables import COMMA_NUMBER, NUMBER
from rvflow.phenotypes.tables import Column

MAX_LEVELS, UNDECLARED_LEVELS = 1000, 10
FEW_LEVELS = 5
CASE_WORDS = {"true": 1, "false": 0, "yes": 1, "no": 0, "case": 1, "control": 0}
MISSING_CODES = [-9, -99, -999, -9999]
BIOBANK_CODES = [-1, -3]  # UK Biobank's "do not know" and "prefer not to answer"


def numeric(column: Column) -> np.ndarray:
    """One number per sample."""
    return _checked(column, column.table.numbers(column.cells, column.missing_values))


def _checked(column: Column, values: np.ndarray) -> np.ndarray:
    if np.isin(values, MISSING_CODES + BIOBANK_CODES).any():
        _refuse_missing_codes(column, values)
    return column.spread(values)


def _refuse_missing_codes(column: Column, values: np.ndarray) -> None:
    known = values[~np.isnan(values)]
    others = known[~np.isin(known, MISSING_CODES + BIOBANK_CODES)]

    def stands_out(code: int) -> bool:
        """A real value lies among others, and is not much more frequent than its neighbours are."""
        _, neighbours = np.unique(others[np.abs(others - code) <= -code / 3], return_counts=True)
        return (values == code).sum() > 3 * neighbours.max(initial=0)

    # Small negative numbers are often real, but not in a measure that is otherwise never negative.
    is_amount = (others >= 0).all() and len(np.unique(others)) > 1
    codes = list(filter(stands_out, MISSING_CODES + BIOBANK_CODES * int(is_amount)))
    column.table.reject(
        column.cells,
        pd.Series(np.isin(values, codes) & (not column.has_real_negatives), column.cells.index),
        f"looks like a code for a missing value. Under `phenotypes`, add {listing(codes, 10)} to "
        f"`missing_values` or, if it is a real value, '{column.cells.name}' to `real_negatives`.",
    )


def trait_values(column: Column, declared: str | None, notes: list[str]) -> tuple[np.ndarray, bool]:
    """The trait, and whether it is binary."""
    if (plain := column.plain_numbers) is not None:
        values = _checked(column, plain)
    elif (text := column.words).notna().any() and text.dropna().isin(CASE_WORDS).all():
        values = column.spread(text.map(CASE_WORDS).to_numpy(float))
    else:
        values = numeric(column)
    return trait_type(values, column.cells.name, column.label, declared, notes)


def trait_type(
    values: np.ndarray, name: str, label: str, declared: str | None, notes: list[str]
) -> tuple[np.ndarray, bool]:
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) < 2:
        raise InputError(f"{label} does not vary among the genotyped people. Leave it out.")
    # One stray code, such as 9 for unknown, must not turn a binary trait into a quantitative one.
    is_nearly_binary = (
        counts[np.isin(distinct, [0, 1, 2])].sum() > 0.95 * counts.sum()
        and (distinct % 1 == 0).all()
    )
    if declared == "quantitative" or (
        declared is None and len(distinct) > FEW_LEVELS and not is_nearly_binary
    ):
        return values, False
    levels = distinct.tolist()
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


def covariate_values(name: str, column: Column, categorical: bool) -> dict[str, np.ndarray]:
    """The covariate, or an indicator for each of its levels but the first."""
    if not categorical and (plain := column.plain_numbers) is not None:
        return {name: _checked(column, plain)}
    text = column.words
    is_number = text.str.fullmatch(f"{NUMBER}|{COMMA_NUMBER}")
    if not categorical and (is_number.any() or text.isna().all()):
        why = f"is not a number. Correct it or, if '{name}' names groups, list it under `categorical`."
        column.table.reject(column.cells, text.notna() & ~is_number, why)
        return {name: numeric(column)}
    # As numbers, 1 and 1.0 are one level, and a code for a missing value is none.
    numbers = numeric(
        replace(column, cells=column.cells[is_number], people=column.people[is_number])
    )
    which = pd.factorize(text, use_na_sentinel=False)[0]
    firsts = np.unique(which, return_index=True)[1]  # one cell stands for each spelling
    spellings = text.iloc[firsts].str.normalize("NFKC").str.strip(" .")
    printed = pd.Series(numbers[column.people[firsts]], spellings.index).map(
        "{:.15g}".format, "ignore"
    )
    spellings = spellings.mask(is_number.iloc[firsts], printed.astype("str"))
    codes, levels = pd.factorize(spellings, sort=True)
    codes = codes[which]
    if len(levels) > min(MAX_LEVELS if categorical else UNDECLARED_LEVELS, max(len(text) // 2, 2)):
        raise InputError(
            f"{column.label} has {len(levels):,} different values for {len(text):,} people, such as "
            f"{listing(levels[:3])}. Write it as plain numbers or, if it names groups, list it under "
            f"`categorical`, which takes one level per two people and {MAX_LEVELS:,} at most."
        )
    code = column.spread(np.where(codes < 0, np.nan, codes))
    if len(levels) < 2:
        return {name: code}
    return {
        f"{name}={level}": np.where(np.isnan(code), np.nan, code == number)
        for number, level in enumerate(levels)
        if number > 0
    }
