"""Reads tables as users save them: delimited text, gzipped or not, Parquet and workbooks."""

import io
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from rvflow.formats.tables.layout import (
    LINES_SEARCHED_FOR_HEADER,
    SEPARATORS,
    WHITESPACE,
    Layout,
    find_layout,
    folded,
    split_fields,
)
from rvflow.formats.tables.workbooks import is_workbook, read_sheets
from rvflow.runtime.errors import InputError, listing
from rvflow.runtime.files import is_gzipped, open_text, reading
from rvflow.runtime.left_out import leave_out

MISSING_WORDS = ["", "na", "nan", "n/a", "#n/a", "#na", "<na>", "null", ".", "-"]
NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
COMMA_NUMBER = r"[-+]?\d*,?\d+([eE][-+]?\d+)?"
THOUSANDS_OR_INTEGER = r"[-+]?([1-9]\d{0,2},\d{3}|\d{1,3})"
THOUSANDS_POINTS = THOUSANDS_OR_INTEGER.replace(",\\d", "\\.\\d")


class CellError(InputError):
    """An error about one cell. `anonymous` is the message without the cell's personal value."""

    def __init__(self, message: str, anonymous: str = "") -> None:
        super().__init__(message)
        self.anonymous = anonymous


def is_parquet(path: Path) -> bool:
    """Whether the file's name is that of a Parquet file."""
    return path.suffix.lower() in (".parquet", ".pq")


def _is_comment(line: str) -> bool:
    return line.lstrip("\ufeff").startswith("#")


def _may_hold_thousands_points(cells: pd.Series, has_decimal_commas: bool = False) -> bool:
    """Whether points may mark thousands, as in 987 and 1.234, where 987 would dwarf the other."""
    start = [cell for cell in cells.iloc[:100].tolist() if str(cell)[-1:].isdigit()]
    if not has_decimal_commas and not any("." in cell for cell in start):
        return False
    if not all(re.fullmatch(THOUSANDS_POINTS, cell) for cell in start):
        return False
    text = words(cells).dropna()
    if not text.str.fullmatch(THOUSANDS_POINTS).all():
        return False
    has_point = text.str.contains(".", regex=False)
    if has_decimal_commas or has_point.all() or not has_point.any():
        return has_decimal_commas
    sizes = text.astype(float).abs()
    return sizes[~has_point].min() > sizes[has_point].median() * 10


def _without_codes(numbers: np.ndarray, missing: Collection[str]) -> np.ndarray:
    codes = pd.to_numeric(np.array(list(missing), object), errors="coerce")
    return np.where(np.isin(numbers, codes), np.nan, numbers)


class Table:
    """A user's table, whose header is the first line that holds one of the `landmarks`.

    Column names match in any letter case. Rows keep their line numbers, for messages. With
    `tabs_are_unquoted`, a quotation mark in a tab-separated file is an ordinary character.
    """

    def __init__(
        self, path: Path, landmarks: Collection[str], tabs_are_unquoted: bool = False
    ) -> None:
        self.path, self._has_decimal_commas = path, False
        self._tabs_are_unquoted = tabs_are_unquoted
        self.is_parquet = is_parquet(path)
        self.row_word = "row" if self.is_parquet or is_workbook(path) else "line"
        self.index_columns: list[str] = []  # those that pandas saved from a frame's index
        self._ranges: dict[str, range] = {}
        self._sheet: str | None = None
        with reading(path):
            if self.is_parquet:
                self.columns = self._parquet_columns()
                return
            if is_workbook(path):
                self._sheet, layout = self._choose_sheet(landmarks)
            else:
                with open_text(path) as file:
                    lines = list(islice(file, LINES_SEARCHED_FOR_HEADER))
                layout = find_layout(path, lines, landmarks)
        self._header_line, self._separator, self.columns, _, self._has_decimal_commas = layout

    def find(self, *names: str) -> str | None:
        """Return the table's spelling of the first of `names` that it has, or None."""
        for name in filter(None, names):
            matches = [column for column in self.columns if column == name] or [
                column for column in self.columns if folded(column) == folded(name)
            ]
            if len(matches) > 1:
                raise InputError(f"{self.path} has several columns named '{name}'. Keep one.")
            if matches:
                return matches[0]
        return None

    def read(
        self,
        columns: Sequence[str],
        filters: Any = None,
        most_rows: int | None = None,
    ) -> pd.DataFrame:
        """Return these columns, indexed by line number. Cells are text, except from Parquet.

        Lines of text that are empty in all of `columns` are left out. Only Parquet takes pyarrow's
        `filters`. With `most_rows`, only the start of the file is read.
        """
        columns = list(dict.fromkeys(columns))
        with reading(self.path):
            if not self.is_parquet:
                return self._read_text(columns, most_rows)
            table = self._read_parquet(columns, filters, most_rows)
        return table.to_pandas(ignore_metadata=True).set_axis(pd.RangeIndex(1, len(table) + 1))

    def place(self, row: int, column: str) -> str:
        """Name a cell for a message, by its file, line and column."""
        return f"{self.path}, {self.row_word} {row}, column '{column}'"

    def reject(self, values: pd.Series, wrong: pd.Series, why: str) -> None:
        """Raise a CellError for the first of `values` that is `wrong`. `why` follows the value."""
        if wrong.any():
            row = wrong.idxmax()
            place = self.place(row, values.name)
            raise CellError(f"{place}: '{values[row]}' {why}", f"{place}: the cell {why}")

    def plain_numbers(self, values: pd.Series, also_missing: Collection[str]) -> np.ndarray | None:
        """Read a column as `numbers` does but faster, or return None if a cell needs more care."""
        if pd.api.types.is_any_real_numeric_dtype(values):
            numbers = values.to_numpy("float64", na_value=np.nan)
            return None if np.isinf(numbers).any() else _without_codes(numbers, also_missing)
        if not isinstance(values.dtype, pd.StringDtype) or self._has_decimal_commas:
            return None
        if _may_hold_thousands_points(values):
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
        """Read a column as floats, with NaN where it is missing or one of `also_missing`.

        Decimal commas are understood. A cell is refused if it is not a finite number, or if a mark
        in it could be either a decimal or a thousands mark.
        """
        if (plain := self.plain_numbers(values, also_missing)) is not None:
            return plain
        if not pd.api.types.is_numeric_dtype(values):
            text = words(values, also_missing)
            if text.str.contains(",", regex=False).any():
                text = self._with_decimal_points(text)
            elif _may_hold_thousands_points(text, self._has_decimal_commas):
                why = (
                    "may hold a thousands point. Write it without, or give every cell its decimals."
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
            schema = pq.read_schema(self.path)
        except pa.ArrowInvalid:
            raise InputError(f"{self.path} is not a whole Parquet file. Export it again.") from None
        for index in (schema.pandas_metadata or {}).get("index_columns", []):
            if isinstance(index, str):
                self.index_columns += [index] if index in schema.names else []
            elif isinstance(index["name"], str) and index["name"] not in schema.names:
                # Of an index of evenly spaced numbers, pandas saves only the ends and the step.
                self._ranges[index["name"]] = range(index["start"], index["stop"], index["step"])
                self.index_columns.append(index["name"])
        return [*schema.names, *self._ranges]

    def _read_parquet(self, columns: list[str], filters: Any, most_rows: int | None) -> pa.Table:
        stored = [name for name in columns if name not in self._ranges]
        if stored == columns and most_rows is None:
            return pq.read_table(self.path, columns=columns, filters=filters)
        with pq.ParquetFile(self.path) as file:
            read, n_rows = None if filters else stored, file.metadata.num_rows
            if most_rows is not None and n_rows > most_rows:
                table = pa.Table.from_batches([next(file.iter_batches(most_rows, columns=read))])
            else:
                table = file.read(read)
        for name, numbers in self._ranges.items():
            if len(numbers) != n_rows:
                raise InputError(f"{self.path} has lost its index '{name}'. Export it again.")
            table = table.append_column(name, pa.array(numbers[: len(table)], pa.int64()))
        if filters:
            table = table.filter(pq.filters_to_expression(filters))
        return table.select(columns)

    def _choose_sheet(self, landmarks: Collection[str]) -> tuple[str, Layout]:
        """Return the text and layout of the only sheet, or of the only one with a landmark."""
        sheets, layouts = read_sheets(self.path), {}
        for name, text in sheets.items():
            lines = list(islice(io.StringIO(text), LINES_SEARCHED_FOR_HEADER))
            with suppress(InputError):
                layout = find_layout(self.path, lines, landmarks, ["\t"])
                if layout.has_landmark or len(sheets) == 1:
                    layouts[name] = layout
        if len(layouts) != 1:
            raise InputError(
                f"{self.path}: it is not clear which sheet is the table, of "
                f"{listing(layouts or sheets)}. Save it, with its header, as a file of its own."
            )
        [(name, layout)] = layouts.items()
        return sheets[name], layout

    def _read_text(self, columns: list[str], most_rows: int | None) -> pd.DataFrame:
        separator = self._separator
        n_lines = None if most_rows is None else self._header_line + most_rows
        source: Any
        if self._sheet is None and separator != WHITESPACE and n_lines is None:
            source = pa.input_stream(self.path, "gzip" if is_gzipped(self.path) else None)
        else:
            with open_text(self.path) if self._sheet is None else io.StringIO(self._sheet) as file:
                lines = (line.rstrip("\n") for line in islice(file, n_lines))
                if separator == WHITESPACE:
                    rows = (split_fields(line.replace("\t", " "), WHITESPACE) for line in lines)
                    lines, separator = ("\t".join(row) for row in rows), "\t"
                source = io.BytesIO(("\n".join(lines) + "\n").encode())
        odd_rows: list[Any] = []

        def set_aside(row: Any) -> str:
            odd_rows.append(row)
            return (
                "skip"
                if _is_comment(row.text) or not row.text.strip("".join(SEPARATORS))
                else "error"
            )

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
        for name in columns:
            frame[name] = frame[name].str.strip()
            if not is_filled.all():
                is_filled |= (frame[name] != "").to_numpy()
        n_comments = sum(_is_comment(row.text) for row in odd_rows)
        leave_out(self.path, "line", n_comments, "they are comments")
        return self._without_headers(frame if is_filled.all() else frame[is_filled])

    def _without_headers(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Drop repeats of the header, which files that were joined with `cat` have."""
        names = [name for name in self.columns if name]
        spellings = [*names, *(f"\ufeff{name}" for name in names)]
        suspects = frame
        for column in frame:
            suspects = suspects[suspects[column].isin(spellings if column else ["", "\ufeff"])]
        if suspects.empty or not any(frame.columns):
            return frame
        is_header = suspects.apply(lambda cells: cells.str.lstrip("\ufeff") == cells.name).all(
            axis=1
        )
        if frame.shape[1] > 1 and not is_header.all():
            raise InputError(
                f"{self.path}, {self.row_word} {is_header.idxmin()} is a header with its columns in "
                "another order. Give all parts of the table the same order."
            )
        leave_out(self.path, "line", int(is_header.sum()), "they repeat the header")
        return frame.drop(suspects.index[is_header])


def read_headerless(path: Path, n_columns: int) -> pd.DataFrame:
    """Read text in columns split by white space, as in PLINK's files, indexed by line number."""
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
    """Return the cells as the text that a TSV would hold, so that Parquet's 7.0 becomes 7."""
    if pd.api.types.is_float_dtype(values) and (values.dropna() % 1 == 0).all():
        values = values.astype("Int64")
    return values.astype("str").str.strip()


def words(values: pd.Series, also_missing: Collection[str] = ()) -> pd.Series:
    """Return the cells as lower-case text, with NaN where they are missing."""
    text = as_text(values).str.lower().str.replace("\N{MINUS SIGN}", "-", regex=False)
    return text.mask(text.isin([*MISSING_WORDS, *(word.lower() for word in also_missing)]))
