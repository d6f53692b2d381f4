"""Writes result tables as tab-separated text, and reads them back."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from isal import igzip

from rvflow.runtime.files import atomic

SMALLEST_LOG_OF_A_FLOAT = -700
ROWS_PER_PIECE, ROWS_PER_WRITE = 500_000, 50_000
# Spelt out, since `\s` makes pandas search in Python and not in Arrow.
SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
# A formula that already starts with apostrophes gets one more, so that reading it back is exact.
FORMULA = f"['{SPACES}]*[-=+@]"
NAMES = ["trait", "gene_id", "gene_name", "chrom", "ref", "alt", "method", "mask", "note"]


def format_p(log_p: float, digits: int = 10) -> str:
    """Write a p-value from its natural logarithm, even one such as 3.2e-415 that no float holds."""
    if math.isnan(log_p):
        return "NA"
    if log_p > SMALLEST_LOG_OF_A_FLOAT:
        return f"{math.exp(log_p):.{digits}g}"
    exponent, fraction = divmod(log_p / math.log(10), 1)
    return f"{10**fraction:.{digits}g}e{exponent:.0f}"


def write_table(path: Path, table: pd.DataFrame, for_reading_back: bool = False) -> None:
    """Write a table, with NA for a missing value, and gzip it if its name ends in .gz.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, unless the table is
    `for_reading_back` by a program.
    """
    write_in_pieces(path, [table], for_reading_back)


def write_in_pieces(
    path: Path, pieces: Iterable[pd.DataFrame], for_reading_back: bool = False
) -> None:
    """Write tables with the same columns as one, like `write_table`, without holding them all."""
    first = next(rest := iter(pieces), pd.DataFrame())
    lines = (text for table in chain([first], rest) for text in as_lines(table, for_reading_back))
    write_lines(path, first.columns, lines, for_reading_back)


def as_lines(table: pd.DataFrame, for_reading_back: bool = False) -> Iterator[bytes]:
    """Yield a table's rows as text for `write_lines`, many lines at a time."""
    table = table if for_reading_back else _guarded(table)
    for start in range(0, len(table), ROWS_PER_WRITE):
        yield _lines(table.iloc[start : start + ROWS_PER_WRITE])


def write_lines(
    path: Path, columns: Iterable[Any], lines: Iterable[bytes], for_reading_back: bool = False
) -> None:
    """Write a header and the `lines` that `as_lines` made. The file appears when it is complete."""
    header = as_lines(pd.DataFrame([list(map(str, columns))]), for_reading_back)
    with atomic(path) as draft:
        is_packed = path.suffix == ".gz"
        with igzip.IGzipFile(draft, "wb", 2, mtime=0) if is_packed else draft.open("wb") as file:
            file.writelines(chain(header, lines))


def _lines(table: pd.DataFrame) -> bytes:
    """Return the rows as pandas' `to_csv` would write them, in a fraction of its time."""
    columns = [_cells(values).cast(pa.string()).fill_null("NA") for _, values in table.items()]
    lines = pc.binary_join_element_wise(*columns, "\t") if columns else pa.array([""])
    if len(columns) == 1:  # an empty line would be no row
        lines = pc.if_else(pc.equal(lines, ""), '""', lines)
    return ("\n".join(lines.to_pylist()) + "\n").encode()


def _cells(values: pd.Series) -> pa.Array:
    if pd.api.types.is_integer_dtype(values):
        return pa.array(values)
    if pd.api.types.is_float_dtype(values):
        numbers = values.to_numpy(float, na_value=math.nan).tolist()
        return pa.array(("%.10g " * len(numbers) % tuple(numbers)).replace("nan", "NA").split())
    text = pa.array(values.astype("str"))
    if pc.any(needs_quotes := pc.match_substring_regex(text, '["\t\r\n]')).as_py():
        quoted = pc.replace_substring_regex(
            pc.replace_substring(text, '"', '""'), "(?s)^.+", r'"\0"'
        )
        return pc.if_else(needs_quotes, quoted, text)
    return text


def _guarded(table: pd.DataFrame) -> pd.DataFrame:
    """Put an apostrophe before each text that a spreadsheet would run as a formula."""

    def guard(text: pd.Series) -> pd.Series:
        is_formula = text.str.match(FORMULA)
        return text.mask(is_formula, "'" + text) if is_formula.any() else text

    return _with_texts(table, guard)


def read_table(path: Path, texts: Iterable[str] = (), **options: Any) -> pd.DataFrame:
    """Read a table that `write_table` wrote, with `options` for `pandas.read_csv`.

    Columns in NAMES or `texts` stay text, even where a cell is `NA` or `007`.
    """
    return _unguarded(_read(path, texts, **options))


def read_in_pieces(path: Path, **options: Any) -> Iterator[pd.DataFrame]:
    """Yield a table as `read_table` reads it, ROWS_PER_PIECE rows at a time."""
    with _read(path, (), chunksize=ROWS_PER_PIECE, **options) as pieces:
        yield from map(_unguarded, pieces)


def _read(path: Path, texts: Iterable[str], **options: Any) -> Any:
    names, header = {*NAMES, *texts}, pd.read_csv(path, sep="\t", nrows=0).columns
    return pd.read_csv(
        path,
        sep="\t",
        dtype=dict.fromkeys(names, "str"),
        keep_default_na=False,
        na_values={name: ["NA"] for name in header if name not in names},
        **options,
    )


def _unguarded(table: pd.DataFrame) -> pd.DataFrame:
    return _with_texts(table, lambda text: text.mask(text.str.match(f"'{FORMULA}"), text.str[1:]))


def _with_texts(table: pd.DataFrame, change: Callable[[pd.Series], pd.Series]) -> pd.DataFrame:
    """Apply `change` to the header and to each column of text."""
    changed = table.copy(deep=False)
    for place, (_, values) in enumerate(table.items()):
        if isinstance(values.dtype, pd.CategoricalDtype):
            values = values.astype(object)
        if pd.api.types.infer_dtype(values) == "string":
            changed.isetitem(place, change(values.astype("str")))
    return changed.set_axis(change(table.columns.astype("str").to_series()), axis=1)
