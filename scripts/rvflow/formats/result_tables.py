"""Result tables as tab-separated text."""

import gzip
import math
from collections.abc import Iterable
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
    write_in_pieces(path, [table], for_reading_back)


def write_in_pieces(
    path: Path, pieces: Iterable[pd.DataFrame], for_reading_back: bool = False
) -> None:
    with atomic(path) as draft:
        is_packed = path.suffix == ".gz"
        with gzip.GzipFile(draft, "wb", 3, mtime=0) if is_packed else draft.open("wb") as file:
            for number, table in enumerate(pieces):
                table = table if for_reading_back else _guarded(table)
                options = {"sep": "\t", "index": False, "na_rep": "NA", "float_format": "%.10g"}
                file.write(table.to_csv(header=number == 0, **options).encode())


def _guarded(table: pd.DataFrame) -> pd.DataFrame:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    texts = table.select_dtypes("str").items()
    return table.assign(**{n: t.mask(t.str.startswith(FORMULA_START), "'" + t) for n, t in texts})
