"""Reads columns of p-values from users' tables."""

import math
import re
from decimal import Decimal

import numpy as np
import pandas as pd

from rvflow.formats.tables.reader import Table, as_text, words
from rvflow.runtime.errors import InputError

P = ["p", "pval", "p_value", "pvalue", "p.value", "p-value"]
NEG_LOG10_P = ["neg_log10_p", "neg_log_10_p_value", "neglog10_pval", "log10p", "log10_p", "mlogp"]
FEWEST_TO_JUDGE = 100
SMALLEST_FLOAT = np.finfo(float).tiny  # with all its digits
INFINITE = ["inf", "Inf", "INF", "Infinity"]


def log_p_values(table: Table, cells: pd.Series, max_p: float | None = None) -> pd.Series:
    """Read a column of p-values as natural logarithms: NaN if missing, and -inf for p = 0.

    A column with `log` in its name holds -log10 p. The values must be precise enough to compare
    with the threshold `max_p`.
    """
    if re.search("log(?!is)", str(cells.name).casefold()):
        return -math.log(10) * _neg_log10_values(table, cells)
    values = pd.Series(table.numbers(cells), cells.index)
    why = "is not a p-value. Correct it, or name the column of p-values in `p_column`."
    table.reject(cells, (values < 0) | (values > 1), why)
    log_p = np.log(values.clip(lower=SMALLEST_FLOAT))
    if (is_tiny := values < SMALLEST_FLOAT).any():
        # PLINK 2 writes p-values such as 4e-1123, which only their text can tell apart.
        written = words(cells[is_tiny]).str.replace(",", ".")
        log_p[is_tiny] = written.map({text: float(Decimal(text).ln()) for text in written.unique()})
        if max_p:
            _refuse_rounded_zeros(table, cells, written, max_p)
    return log_p


def _neg_log10_values(table: Table, cells: pd.Series) -> pd.Series:
    is_infinite = cells.isin([math.inf] if pd.api.types.is_numeric_dtype(cells) else INFINITE)
    values = pd.Series(table.numbers(cells.mask(is_infinite)), cells.index)
    values = values.mask(is_infinite, math.inf)
    table.reject(cells, values < 0, "is negative. Give -log10 p, or p itself.")
    if values.max() <= 1 and values.count() > FEWEST_TO_JUDGE:
        raise InputError(
            f"{table.path}, column '{cells.name}' is named as -log10 p, but no value is above 1. "
            "If it holds p itself, rename it."
        )
    return values


def _refuse_rounded_zeros(table: Table, cells: pd.Series, tiny: pd.Series, max_p: float) -> None:
    """Refuse zeros that may lie above `max_p`. With fixed decimals, 0.0000 may be 0.00004."""
    largest = 0.5 * 10.0 ** -(tiny.str.len() - len("0."))
    is_unclear = tiny.str.fullmatch(r"0\.00+") & (largest > max_p)
    if is_unclear.any() and not as_text(cells).str.contains("[eE]-").any():
        why = f"is rounded, and may be above {max_p:g}. Export the p-values in scientific notation."
        table.reject(cells, is_unclear, why)
