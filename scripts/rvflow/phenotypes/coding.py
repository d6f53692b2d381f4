"""Turning a column's cells into numbers: quantitative and binary traits, and covariates."""

from dataclasses import replace

import numpy as np
import pandas as pd

from rvflow.formats.tables.reader import COMMA_NUMBER, NUMBER
from rvflow.phenotypes import group_codes
from rvflow.phenotypes.missing_codes import likely_codes
from rvflow.phenotypes.tables import Column
from rvflow.runtime.errors import InputError, listing

MAX_LEVELS, UNDECLARED_LEVELS = 1000, 10
FEW_LEVELS = 5
CASE_WORDS = dict.fromkeys(["true", "t", "yes", "y", "case", "affected", "positive", "1"], 1)
CASE_WORDS |= dict.fromkeys(["false", "f", "no", "n", "control", "unaffected", "negative", "0"], 0)


def numeric(column: Column, names_groups: bool = False) -> np.ndarray:
    """Return the column as a number for each sample, NaN where missing.

    A number that looks like a code for a missing value is refused. If the numbers are names of
    groups, as `names_groups` says, a high one such as 999 is allowed.
    """
    values = column.table.numbers(column.cells, column.missing_values)
    return _checked(column, values, names_groups)


def _checked(column: Column, values: np.ndarray, names_groups: bool = False) -> np.ndarray:
    if not column.has_real_negatives and (codes := likely_codes(values, names_groups)):
        column.table.reject(
            column.cells,
            pd.Series(np.isin(values, codes), column.cells.index),
            f"looks like a code for a missing value. Under `phenotypes`, add {listing(codes, 10)} to "
            f"`missing_values` or, if it is a real value, '{column.cells.name}' to `real_negatives`."
            + " UK Biobank's -10 means less than one, so you may write 0.5 for it."
            * (-10 in codes),
        )
    return column.spread(values)


def trait_values(column: Column, declared: str | None, notes: list[str]) -> tuple[np.ndarray, bool]:
    """Return a trait's value for each sample, and whether it is binary.

    `declared` is its type in the config, if it has one. A binary trait is coded 0 and 1.
    """
    if (plain := column.plain_numbers) is not None:
        values = _checked(column, plain)
    elif (status := case_status(column)) is not None:
        values = status
    else:
        text = column.words.dropna()
        if (is_answer := text.isin(CASE_WORDS) & text.str.isalpha()).mean() > 0.5:
            why = "means neither yes nor no. Correct it, or add it to `phenotypes.missing_values`."
            column.table.reject(column.cells, ~is_answer & ~text.isin(CASE_WORDS), why)
        values = numeric(column)
    return trait_type(values, column.cells.name, column.label, declared, notes)


def case_status(column: Column) -> np.ndarray | None:
    """Return 1, 0 or NaN for each sample if the column holds only yes, no and the like, or None."""
    text = column.words.str.rstrip(".")
    if text.isna().all() or not text.dropna().isin(CASE_WORDS).all():
        return None
    return column.spread(text.map(CASE_WORDS).to_numpy(float))


def trait_type(
    values: np.ndarray, name: str, label: str, declared: str | None, notes: list[str]
) -> tuple[np.ndarray, bool]:
    """Decide whether a trait is binary, and return its values and that answer.

    A binary trait that is coded 1/2 is recoded to 0/1, and values that could be read either way are
    refused. `label` names the trait's source in messages.
    """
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
        if declared is None and counts[1] > counts[0]:
            raise InputError(
                f"{label} is coded 1/2, and most people have 2, so 1 may mean yes. Code controls as "
                f"0 and cases as 1 or, if 2 is the case, declare `trait_types: {{{name}: binary}}`."
            )
        notes.append(f"Trait '{name}' is coded 1/2: 1 is taken as control, 2 as case.")
        return values - 1, True
    if levels != [0, 1]:
        raise InputError(
            f"{label} has the values {listing(f'{level:g}' for level in levels)}. If it is "
            "binary, code controls as 0, cases as 1 and the rest as NA. If not, declare it in the "
            f"phenotype set: `trait_types: {{{name}: quantitative}}`."
        )
    return values, True


def adjusting_values(name: str, column: Column, notes: list[str]) -> dict[str, np.ndarray]:
    """Code a covariate that is declared neither categorical nor continuous.

    The result is that of `covariate_values`. Its name and numbers decide whether they name groups.
    """
    coded = covariate_values(name, column, categorical=False)
    if name not in coded or not group_codes.names_groups(name, coded[name]):
        return coded
    indicators = covariate_values(name, column, categorical=True)
    notes.append(
        f"The numbers of '{name}' are taken as {len(indicators) + 1:,} groups. List it under "
        "`categorical` to confirm that, or under `continuous` for one slope."
    )
    return indicators


def covariate_values(name: str, column: Column, categorical: bool) -> dict[str, np.ndarray]:
    """Return a covariate's columns by name, each with a value for each sample.

    Numbers give one column, unless they are `categorical`. Groups give an indicator, called
    `name=level`, for each level but the first.
    """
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
        replace(column, cells=column.cells[is_number], people=column.people[is_number]),
        names_groups=True,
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
            f"`categorical`, which takes one level per two people and {MAX_LEVELS:,} at most. For "
            "one slope, list it under `continuous`."
        )
    code = column.spread(np.where(codes < 0, np.nan, codes))
    if len(levels) < 2:
        return {name: code}
    return {
        f"{name}={level}": np.where(np.isnan(code), np.nan, code == number)
        for number, level in enumerate(levels)
        if number > 0
    }
