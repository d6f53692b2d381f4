"""Result tables as tab-separated text."""

import math
from pathlib import Path

import pandas as pd

from rvflow.files import atomic

SMALLEST_LOG_OF_A_FLOAT = -700
FORMULA_START = ("=", "+", "-", "@")


def format_p(log_p: float, digits: int = 10) -> str:
    """A p-value from its logarithm, such as 3.2e-415, where a float would be 0."""
    if math.isnan(log_p):
        return "NA"
    if log_p > SMALLEST_LOG_OF_A_FLOAT:
        return f"{math.exp(log_p):.{digits}g}"
    exponent, fraction = divmod(log_p / math.log(10), 1)
    return f"{10**fraction:.{digits}g}e{exponent:.0f}"


def write_table(path: Path, table: pd.DataFrame, for_reading_back: bool = False) -> None:
    # A leading apostrophe keeps a spreadsheet from running a name as a formula.
    guarded = {
        name: text.mask(text.str.startswith(FORMULA_START), "'" + text)
        for name, text in table.select_dtypes("str").items()
        if not for_reading_back
    }
    compression = (
        {"method": "gzip", "compresslevel": 3, "mtime": 0} if path.suffix == ".gz" else None
    )
    with atomic(path) as draft:
        table.assign(**guarded).to_csv(
            draft, sep="\t", index=False, na_rep="NA", float_format="%.10g", compression=compression
        )
