"""Columns of p-values in users' tables."""

import math
import re

import numpy as np
import pandas as pd

from rvflow.errors import InputError
from rvflow.formats.tables import Table

P = ["p", "pval", "p_value", "pvalue", "p.value", "p-value"]
NEG_LOG10_P = ["neg_log10_p", "neg_log_10_p_value", "neglog10_pval", "log10p", "log10_p", "mlogp"]
FEWEST_TO_JUDGE = 100


def log_p_values(table: Table, cells: pd.Series) -> pd.Series:
    """Natural logarithms. A column with `log` in its name holds -log10 p."""
    values = pd.Series(table.numbers(cells), cells.index)
    if not re.search("log(?!is)", str(cells.name).casefold()):
        table.reject(cells, (values < 0) | (values > 1), "is no p-value. Set `p_column`.")
        return np.log(values.clip(lower=np.finfo(float).tiny))
    table.reject(cells, values < 0, "is negative. Give -log10 p, or p itself.")
    if values.max() <= 1 and values.count() > FEWEST_TO_JUDGE:
        raise InputError(
            f"{table.path}, column '{cells.name}' is named as -log10 p, but no value is above 1. "
            "If it holds p itself, rename it."
        )
    return -math.log(10) * values
