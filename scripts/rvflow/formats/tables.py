"""Tables as users save them: delimited text, gzipped or not, and Parquet."""

import csv
import io
import re
from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from rvflow.errors import InputError
from rvflow.files import is_gzipped, open_text, reading
from rvflow.parallel import in_threads

MISSING_WORDS = ["", "na", "nan", "n/a", "#n/a", "<na>", "null", ".", "-"]
WHITESPACE = " "
SEPARATORS = ["\t", ",", ";", "|", WHITESPACE]
LINES_SEARCHED_FOR_HEADER = 500
NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
COMMA_NUMBER = r"[-+]?\d*,?\d+([eE][-+]?\d+)?"
THOUSANDS_OR_INTEGER = r"[-+]?([1-9]\d{0,2},\d{3}|\d{1,3})"
THOUSANDS_POINTS = THOUSANDS_OR_INTEGER.replace(",\\d", "\\.\\d")


def _folded(name: str) -> str:
    return name.strip().lstrip("#").strip().casefold()


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line.strip("\r\n")], delimiter=separator, skipinitialspace=True), [])


def _fields(line: str, separator: str) -> list[str]:
    return _split(line.strip() if separator == WHITESPACE else line, separator)


def _without_codes(numbers: np.ndarray, missing: Collection[str]) -> np.ndarray:
    codes = pd.to_numeric(np.array(list(missing), object), errors="coerce")
    return np.where(np.isin(numbers, codes), np.nan, numbers)


class Table:
    """A user's table. Its header is the first line that holds one of the `landmarks`.

    Column names match in any letter case. Rows keep their line numbers, for messages.
    """

    def __init__(
        self, path: Path, landmarks: Collection[str], tabs_are_unquoted: bool = False
    ) -> None:
        self.path, self._has_decimal_commas = path, False
        self._tabs_are_unquoted = tabs_are_unquoted
        self.is_parquet = path.suffix.lower() in (".parquet", ".pq")
        if path.suffix.lower() in (".xls", ".xlsx", ".ods"):
            raise InputError(f"{path} is a spreadsheet. Save it as CSV or TSV.")
        with reading(path):
            if self.is_parquet:
                self.columns = self._parquet_columns()
            else:
                self._header_line, self._separator, self.columns = self._find_header(landmarks)

    def find(self, *names: str) -> str | None:
        """The table's own spelling of the first of `names` that it has."""
        for name in filter(None, names):
            matches = [column for column in self.columns if column == name] or [
                column for column in self.columns if _folded(column) == _folded(name)
            ]
            if len(matches) > 1:
                raise InputError(f"{self.path} has several columns named '{name}'. Keep one.")
            if matches:
                return matches[0]
        return None

    def read(self, columns: Sequence[str], filters: Any = None, n_workers: int = 1) -> pd.DataFrame:
        """Rows that are empty in all of `columns` are left out. Only Parquet takes `filters`."""
        columns = list(dict.fromkeys(columns))
        with reading(self.path):
            if not self.is_parquet:
                return self._read_text(columns, n_workers)
            table = pq.read_table(self.path, columns=columns, filters=filters)
        return table.to_pandas(ignore_metadata=True).set_axis(pd.RangeIndex(1, len(table) + 1))

    def place(self, row: int, column: str) -> str:
        return f"{self.path}, {'row' if self.is_parquet else 'line'} {row}, column '{column}'"

    def reject(self, values: pd.Series, wrong: pd.Series, why: str) -> None:
        """Raise an error for the first value that is `wrong`."""
        if wrong.any():
            row = wrong.idxmax()
            raise InputError(f"{self.place(row, values.name)}: '{values[row]}' {why}")

    def plain_numbers(self, values: pd.Series, also_missing: Collection[str]) -> np.ndarray | None:
        """A quick way for the usual column. None if some cell needs a closer look."""
        if pd.api.types.is_any_real_numeric_dtype(values):
            numbers = values.to_numpy("float64", na_value=np.nan)
            return None if np.isinf(numbers).any() else _without_codes(numbers, also_missing)
        if not isinstance(values.dtype, pd.StringDtype) or self._has_decimal_commas:
            return None
        text, missing = pa.array(values), [*MISSING_WORDS, "NaN", *also_missing]
        is_missing = pc.is_in(text, pa.array([*missing, *map(str.upper, MISSING_WORDS)], text.type))
        try:
            parsed = (
                text.filter(pc.invert(is_missing)).cast(pa.float64()).to_numpy(zero_copy_only=False)
            )
        except pa.ArrowInvalid:
            return None
        numbers = np.full(len(text), np.nan)
        numbers[~np.array(is_missing)] = parsed
        return _without_codes(numbers, also_missing) if np.isfinite(parsed).all() else None

    def numbers(self, values: pd.Series, also_missing: Collection[str] = ()) -> np.ndarray:
        if (plain := self.plain_numbers(values, also_missing)) is not None:
            return plain
        if not pd.api.types.is_numeric_dtype(values):
            text = words(values, also_missing)
            if text.str.contains(",", regex=False).any():
                text = self._with_decimal_points(text)
            elif self._has_decimal_commas and text.dropna().str.fullmatch(THOUSANDS_POINTS).all():
                why = (
                    "may hold a thousands point, as the table has decimal commas. Write it without."
                )
                self.reject(text, text.str.contains(".", regex=False), why)
            wrong = text.notna() & ~text.str.fullmatch(NUMBER)
            self.reject(values, wrong, "is not a number. Correct it, or write NA if it is missing.")
            parsed = pa.array(text.str.removeprefix("+")).cast(pa.float64()).to_pandas()
            values = parsed.set_axis(values.index).rename(values.name)
        numbers = values.astype("float64")
        self.reject(values, np.isinf(numbers), "is not finite. Write NA if it is missing.")
        return _without_codes(numbers.to_numpy(), also_missing)

    def _with_decimal_points(self, text: pd.Series) -> pd.Series:
        present = text.dropna()
        if not present.str.fullmatch(COMMA_NUMBER).all():
            return text
        if present.str.fullmatch(THOUSANDS_OR_INTEGER).all():
            why = "may hold a decimal comma or a thousands separator. Write it without the comma."
            self.reject(text, text.str.contains(",", regex=False), why)
        return text.str.replace(",", ".", regex=False)

    def _parquet_columns(self) -> list[str]:
        try:
            return pq.read_schema(self.path).names
        except pa.ArrowInvalid:
            raise InputError(f"{self.path} is not a whole Parquet file. Export it again.") from None

    def _find_header(self, landmarks: Collection[str]) -> tuple[int, str, list[str]]:
        with open_text(self.path) as file:
            lines = list(islice(file, LINES_SEARCHED_FOR_HEADER))
        filled = [line for line in lines if line.strip("".join(SEPARATORS) + "\r\n")]
        if not filled:
            raise InputError(f"{self.path} is empty. It needs a header line and rows.")
        # A title may hold any separator, but the rows below it agree on the table's own.
        rows = filled[len(filled) // 2 :][:20]
        widths = {sep: [len(_fields(row, sep)) for row in rows] for sep in SEPARATORS}
        steady = [sep for sep in SEPARATORS if min(widths[sep]) == max(widths[sep]) > 1]
        used = [sep for sep in SEPARATORS if max(widths[sep]) > 1]
        wanted = {_folded(name) for name in landmarks if name}
        separators = steady + used or SEPARATORS[:1]
        for needs_landmark in (True, False):
            for separator in separators:
                width = max(widths[separator], key=widths[separator].count)
                for number, line in enumerate(lines, start=1):
                    names = [name.strip() for name in _fields(line, separator)]
                    has_landmark = not wanted.isdisjoint(map(_folded, names))
                    is_titled = sum(map(bool, names)) >= min(width, 2)
                    if is_titled and (has_landmark if needs_landmark else len(names) == width):
                        if separator == WHITESPACE and len(names) != width:
                            continue
                        cells = (cell for row in rows for cell in _fields(row, separator))
                        self._has_decimal_commas = any(re.fullmatch(r"-?\d+,\d+", c) for c in cells)
                        return number, separator, names
        raise InputError(f"{self.path} has no header line. Name its columns in the first line.")

    def _read_text(self, columns: list[str], n_workers: int) -> pd.DataFrame:
        source: Any = pa.input_stream(self.path, "gzip" if is_gzipped(self.path) else None)
        separator = self._separator
        if separator == WHITESPACE:
            with open_text(self.path) as file:
                lines = ("\t".join(_fields(line.replace("\t", " "), WHITESPACE)) for line in file)
                source, separator = io.BytesIO(("\n".join(lines) + "\n").encode()), "\t"
        odd_rows: list[Any] = []

        def set_aside(row: Any) -> str:
            odd_rows.append(row)
            return "error" if row.text.strip("".join(SEPARATORS)) else "skip"

        positions = [str(self.columns.index(column)) for column in columns]
        try:
            table = arrow_csv.read_csv(
                source,
                arrow_csv.ReadOptions(
                    skip_rows=self._header_line,
                    column_names=[str(position) for position in range(len(self.columns))],
                    use_threads=False,
                    block_size=1 << 24,
                ),
                arrow_csv.ParseOptions(
                    delimiter=separator,
                    quote_char=False if self._tabs_are_unquoted and separator == "\t" else '"',
                    ignore_empty_lines=False,
                    invalid_row_handler=set_aside,
                ),
                arrow_csv.ConvertOptions(
                    include_columns=positions,
                    column_types=dict.fromkeys(positions, pa.large_string()),
                ),
            )
        except pa.ArrowInvalid as error:
            if odd_rows and "Expected" in str(error):
                row = odd_rows[-1]
                raise InputError(
                    f"{self.path}, line {row.number}: {row.actual_columns} fields, but the header "
                    f"has {row.expected_columns}. Give every row a field for each column, with NA "
                    "for a missing value."
                ) from None
            raise InputError(f"{self.path} cannot be read ({error}). Save it as UTF-8.") from None
        lines_read = self._header_line + 1 + np.arange(len(table) + len(odd_rows))
        line_numbers = lines_read[~np.isin(lines_read, [row.number for row in odd_rows])]
        frame = table.to_pandas().set_axis(columns, axis=1).set_axis(line_numbers)
        del table  # so that each column's text is held once
        is_filled = np.zeros(len(frame), bool)
        stripped = in_threads(lambda cells: cells.str.strip(), map(frame.get, columns), n_workers)
        for name, cells in zip(columns, stripped, strict=True):
            frame[name] = cells
            if not is_filled.all():
                is_filled |= (frame[name] != "").to_numpy()
        return frame if is_filled.all() else frame[is_filled]


def read_headerless(path: Path, n_columns: int) -> pd.DataFrame:
    """Text in columns split by white space, as in PLINK's files, indexed by line."""
    expected = f"Every line needs {n_columns} fields."
    try:
        with reading(path):
            table = pd.read_csv(
                path, sep=r"\s+", header=None, dtype="str", na_filter=False, encoding="utf-8-sig"
            )
    except (pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        raise InputError(f"{path} cannot be read: {str(error).strip()}. {expected}") from None
    table.index += 1
    if (short := (table == "").any(axis=1) | (table.shape[1] != n_columns)).any():
        raise InputError(f"{path}, line {short.idxmax()}: {expected} Copy or make the file again.")
    return table


def as_text(values: pd.Series) -> pd.Series:
    """Parquet's numbers as the text that a TSV would hold: 7, not 7.0."""
    if pd.api.types.is_float_dtype(values) and (values.dropna() % 1 == 0).all():
        values = values.astype("Int64")
    return values.astype("str").str.strip()


def words(values: pd.Series, also_missing: Collection[str] = ()) -> pd.Series:
    """Lower-case text, NaN where missing."""
    text = as_text(values).str.lower()
    return text.mask(text.isin([*MISSING_WORDS, *(word.lower() for word in also_missing)]))
