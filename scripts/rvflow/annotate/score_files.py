"""Reads tables and VCFs of variants that are too large to load, by index or else as a stream."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq
from isal import igzip

from rvflow.annotate.tabix import DamagedGzip, Tabix, index_of
from rvflow.formats.genomes.contigs import contig_key
from rvflow.formats.tables.reader import MISSING_WORDS, is_parquet
from rvflow.runtime.errors import InputError, listing, suggestion
from rvflow.runtime.files import is_gzipped, reading

KEY_SPELLINGS = {
    "chrom": ["chrom", "chr", "chromosome"],
    "pos": ["pos", "position"],
    "ref": ["ref"],
    "alt": ["alt"],
}
BYTES_PER_BATCH = 1 << 24
ROWS_PER_BATCH = 200_000
MOST_HEADER_LINES = 20_000
HEADER_START = 30  # characters, enough to tell a header line from data
WIDE = 20  # columns
LARGEST = "__largest"
MISSING = pa.array([spelt for word in MISSING_WORDS for spelt in (word, word.upper())] + ["NaN"])


class ScoreFile:
    """A text or Parquet file whose header is the first line that names one of the `landmarks`.

    Call `locate` before reading. Rows then have the columns asked for, `chrom` as a contig key, and
    `pos`, which starts at 1.
    """

    def __init__(self, path: Path, landmarks: Sequence[str]) -> None:
        self.path, self.comments = path, list[str]()
        self._is_parquet = is_parquet(path)
        self._index = index_of(path)
        self._place: list[str] = []
        self._offset, self._header_line = 0, ""
        self.collapsed: list[str] = []  # columns whose maximum every read adds as LARGEST
        try:
            with reading(path):
                self.columns = (
                    pq.read_schema(path).names if self._is_parquet else self._header(landmarks)
                )
        except (pa.ArrowInvalid, DamagedGzip) as error:
            raise self._unreadable(error) from None

    def find(self, *names: str) -> str | None:
        """Return the file's spelling of the first of `names` that it has, in any letter case."""
        by_folded = {column.casefold(): column for column in self.columns}
        spellings = (
            name if name in self.columns else by_folded.get(name.casefold()) for name in names
        )
        return next(filter(None, spellings), None)

    def need(self, *names: str) -> str:
        """Return the column that `find` gives, or refuse the file if it has none."""
        if (column := self.find(*names)) is None:
            raise InputError(
                f"{self.path} has no column '{names[0]}'. {suggestion(names[0], self.columns)}"
            )
        return column

    def locate(self, *columns: str, zero_based: bool = False) -> None:
        """Name the columns of contig and position, or one that starts with `contig:position`."""
        self._place, self._offset = list(columns), int(zero_based)
        if self._tabix and self.columns[self._tabix.position_column :][:1] != self._place[1:]:
            self._index = self._tabix = None  # it is sorted by another column

    @cached_property
    def _tabix(self) -> Tabix | None:
        return Tabix(self.path, self._index, self._without_headers) if self._index else None

    @property
    def contigs(self) -> list[str] | None:
        """The contigs that the file's index lists, or None if it has no usable index."""
        return list(self._tabix.contigs) if self._tabix else None

    def info_description(self, key: str) -> str | None:
        """Return the header line in which a VCF declares an INFO key, if it does."""
        return next((line for line in self.comments if line.startswith(f"##INFO=<ID={key},")), None)

    def rows_at(self, places: pd.DataFrame, columns: Sequence[str]) -> Iterator[pd.DataFrame]:
        """Yield batches of all rows at the `chrom` and `pos` of `places`, and perhaps some more."""
        if self._tabix is None:
            return self.rows(columns, np.unique(places["pos"]))
        return self._indexed(self._tabix, places, columns)

    def rows(
        self, columns: Sequence[str], positions: np.ndarray | None = None
    ) -> Iterator[pd.DataFrame]:
        """Yield batches of all rows, or of those at the ascending `positions` on any contig."""
        for table in self._tables(self._named(columns), positions):
            yield self._frame(table, columns, positions)

    def count_lines(self) -> int:
        """Count the lines of data, which takes a pass through a text file without an index."""
        if self._is_parquet:
            return pq.read_metadata(self.path).num_rows
        if self._tabix and self._tabix.n_lines:
            return self._tabix.n_lines
        with reading(self.path):
            return sum(len(list(filter(bytes.strip, text.splitlines()))) for text in self._texts())

    def sample(self, columns: Sequence[str]) -> pd.DataFrame:
        """Return up to 1,000 rows: from all over the file if it has an index, or else its start."""
        names = self._named(columns)
        if self._tabix:
            table = self._parse(b"".join(self._tabix.spread(50)), names)
        else:
            table = next(self._tables(names), None) or self._parse(b"", names)
        return self._frame(table.take(np.arange(0, len(table), len(table) // 1000 + 1)), columns)

    def numbers(self, values: pd.Series, rows: pd.DataFrame) -> np.ndarray:
        """Return a column as floats, with NaN where it is missing, or refuse what is not a number.

        `rows` has the `chrom` and `pos` of each value, for the message. `values` may also be
        several columns of those rows, one after the other.
        """
        if pd.api.types.is_numeric_dtype(values):
            numbers = values.to_numpy(np.float64, na_value=np.nan)
        else:
            text = pa.array(values, pa.string())
            text = pc.if_else(pc.is_in(text, MISSING), None, text)
            try:
                numbers = text.cast(pa.float64()).to_numpy(zero_copy_only=False)
            except pa.ArrowInvalid:
                text = text.to_pandas()
                numbers = pd.to_numeric(text, errors="coerce").to_numpy(np.float64)
                numbers = np.where(np.isnan(numbers) & text.notna(), np.inf, numbers)
        if (wrong := np.isinf(numbers)).any():
            row = rows.iloc[wrong.argmax() % len(rows)]
            raise InputError(
                f"{self.path}, {row['chrom']}:{row['pos']}, column '{values.name}': "
                f"'{values.iloc[wrong.argmax()]}' is not a number. Correct it, or write NA if it is missing."
            )
        return numbers

    def _open(self) -> Any:
        return igzip.open(self.path) if is_gzipped(self.path) else self.path.open("rb")

    def _header(self, landmarks: Sequence[str]) -> list[str]:
        wanted = {name.casefold() for name in landmarks}
        with self._open() as file:
            while len(self.comments) < MOST_HEADER_LINES and (
                raw := file.readline(BYTES_PER_BATCH)
            ):
                line = raw.decode("utf-8-sig").rstrip("\r\n")
                self._separator = "\t" if "\t" in line else ","
                if not line.startswith("##") and "\r" not in line:
                    names = self._names_in(line)
                    if len(names) > 2 and not wanted.isdisjoint(map(str.casefold, names)):
                        self._header_line = line
                        return names
                self.comments.append(line)
        raise InputError(
            f"{self.path} has no header line with a column named {' or '.join(landmarks)}. Give the "
            "file as its makers wrote it, or with its columns named and split by tabs or commas."
        )

    def _names_in(self, line: str) -> list[str]:
        names = next(csv.reader([line.lstrip("#")], delimiter=self._separator), [])
        return [name.strip() for name in names]

    def _without_headers(self, text: bytes) -> bytes:
        """Remove from whole lines the headers of further files that were joined to the first."""
        start = self._header_line[:HEADER_START].encode()
        if b"#" not in text and start not in text:
            return text
        header = self._names_in(self._header_line)

        def keep_if_data(found: re.Match[bytes]) -> bytes:
            line = found[0].decode("utf-8-sig").rstrip("\r\n")
            names = self._names_in(line)
            if names == header or line in self.comments:
                return b""
            info = re.match("##INFO=<ID=([^,]*)", line)
            if set(names) == set(header) or (info and self.info_description(info[1])):
                raise InputError(
                    f"{self.path} is joined from files with different headers: '{line[:100]}' "
                    "differs from the first. Give the files one by one."
                )
            return b"" if line.startswith("##") else found[0]

        return re.sub(
            rb"(?m)^(?:\xef\xbb\xbf)?(?:#|%b).*\n?" % re.escape(start), keep_if_data, text
        )

    def _named(self, columns: Sequence[str]) -> list[str]:
        names = list(dict.fromkeys([*self._place, *columns, *self.collapsed]))
        if repeated := [name for name in names if self.columns.count(name) > 1]:
            raise InputError(
                f"{self.path} has several columns named {listing(repeated)}. Keep one."
            )
        return names

    def _tables(self, names: list[str], positions: np.ndarray | None = None) -> Iterator[pa.Table]:
        try:
            with reading(self.path):
                if self._is_parquet:
                    for batch in pq.ParquetFile(self.path).iter_batches(
                        ROWS_PER_BATCH, columns=names
                    ):
                        yield pa.Table.from_batches([batch])
                    return
                for text in self._texts():
                    yield self._parse(self._thinned(text, positions), names)
        except (pa.ArrowInvalid, DamagedGzip) as error:
            raise self._unreadable(error) from None

    def _texts(self) -> Iterator[bytes]:
        """Yield all lines of data, many at a time."""
        with self._open() as file:
            for _ in range(len(self.comments) + 1):
                file.readline()
            while text := file.read(BYTES_PER_BATCH):
                yield self._without_headers(text + file.readline())

    def _indexed(
        self, tabix: Tabix, places: pd.DataFrame, columns: Sequence[str]
    ) -> Iterator[pd.DataFrame]:
        wanted, names = dict(list(places.groupby("chrom")["pos"])), self._named(columns)
        for contig in tabix.contigs:
            if contig_key(contig) in wanted:
                positions = np.unique(wanted[contig_key(contig)]) - self._offset
                pieces, size = [], 0
                for lines in tabix.lines_at(contig, positions.tolist()):
                    pieces.append(b"".join(lines))
                    if (size := size + len(pieces[-1])) >= BYTES_PER_BATCH:
                        yield self._frame(self._parse(b"".join(pieces), names), columns)
                        pieces, size = [], 0
                yield self._frame(self._parse(b"".join(pieces), names), columns)

    def _thinned(self, text: bytes, positions: np.ndarray | None) -> bytes:
        """Drop the lines at other positions, which in a wide table costs much less than parsing."""
        if (
            positions is None
            or len(self.columns) < WIDE
            or (self._separator, len(self._place)) != ("\t", 2)
        ):
            return text
        breaks = np.flatnonzero(np.frombuffer(text, np.uint8)[:-1] == ord("\n")) + 1
        edges = np.concatenate([[0], breaks, [len(text)]])
        lines = pa.Array.from_buffers(
            pa.large_binary(), len(edges) - 1, [None, pa.py_buffer(edges), pa.py_buffer(text)]
        )
        pattern = rf"^(?:[^\t]*\t){{{self.columns.index(self._place[1])}}}(?P<pos>\d{{1,12}})\t"
        found = pc.struct_field(pc.extract_regex(pc.binary_slice(lines, 0, 48), pattern), "pos")
        pos = found.cast(pa.large_string()).cast(pa.int64()).fill_null(-1).to_numpy()
        # A line without a plain position stays, for the parser to judge.
        return b"".join(lines.filter((pos < 0) | _among(pos + self._offset, positions)).to_pylist())

    def _parse(self, text: bytes, names: list[str]) -> pa.Table:
        if not text or text.isspace():
            return pa.schema([(name, pa.string()) for name in names]).empty_table()
        try:
            return arrow_csv.read_csv(
                pa.py_buffer(text),
                arrow_csv.ReadOptions(
                    column_names=self.columns, use_threads=False, block_size=len(text) + 1
                ),
                arrow_csv.ParseOptions(
                    delimiter=self._separator,
                    invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
                ),
                arrow_csv.ConvertOptions(
                    include_columns=names, column_types=dict.fromkeys(names, pa.string())
                ),
            )
        except pa.ArrowInvalid as error:
            raise self._unreadable(error) from None

    def _frame(
        self, table: pa.Table, columns: Sequence[str], positions: np.ndarray | None = None
    ) -> pd.DataFrame:
        if len(self._place) == 1:
            place = pc.extract_regex(table[self._place[0]], r"^(?P<chrom>[^:]*):?(?P<pos>\d*)")
            contigs, given = pc.struct_field(place, "chrom"), pc.struct_field(place, "pos")
        else:
            contigs, given = (table[name] for name in self._place)
        if _is_text(given):
            given = _trimmed(given)
            given = pc.if_else(pc.is_in(given, MISSING), None, given)  # not placed in this build
        try:
            pos = given.cast(pa.int64()).fill_null(-1).to_numpy() + self._offset
        except pa.ArrowInvalid as error:
            raise InputError(
                f"{self.path}, column '{self._place[-1]}', holds something other than a position "
                f"({error}). Correct it."
            ) from None
        keep = pos > 0
        if positions is not None:
            keep &= _among(pos, positions)
        if not keep.all():
            table, contigs, pos = table.filter(keep), contigs.filter(keep), pos[keep]
        contigs = contigs.cast(pa.string()).combine_chunks().dictionary_encode()
        keys = pa.array(
            [contig_key(name.strip()) for name in contigs.dictionary.to_pylist()], pa.string()
        )
        kept = {name: _trimmed(table[name]) for name in columns}
        frame = pa.table(kept | {"chrom": keys.take(contigs.indices), "pos": pos}).to_pandas()
        if self.collapsed:
            cells = pa.chunked_array(
                [
                    chunk
                    for name in self.collapsed
                    for chunk in table[name].cast(pa.string()).chunks
                ],
                pa.string(),
            )
            numbers = self.numbers(cells.to_pandas().rename(listing(self.collapsed, 1)), frame)
            frame[LARGEST] = np.fmax.reduce(numbers.reshape(len(self.collapsed), -1))
        return frame

    def _unreadable(self, error: Exception) -> InputError:
        reason = " ".join(str(error).split())[:300]
        return InputError(f"{self.path} cannot be read ({reason}). Download or export it again.")


def _among(values: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    return ascending[np.searchsorted(ascending, values).clip(max=len(ascending) - 1)] == values


def _is_text(values: pa.ChunkedArray) -> bool:
    return pa.types.is_string(values.type) or pa.types.is_large_string(values.type)


def _trimmed(values: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.ascii_trim_whitespace(values) if _is_text(values) else values


def open_variant_file(
    path: Path, spellings: Mapping[str, Sequence[str]] = KEY_SPELLINGS
) -> ScoreFile:
    """Open a score file, and locate its columns of contig and position by these `spellings`."""
    file = ScoreFile(path, spellings["pos"])
    file.locate(file.need(*spellings["chrom"]), file.need(*spellings["pos"]))
    return file


def extract(text: pd.Series, pattern: str) -> pd.DataFrame:
    """Return a column for each named group, as `str.extract` does but several times faster."""
    found = pc.extract_regex(pa.array(text, pa.large_string()), pattern)
    groups = pa.table(found.flatten(), names=[field.name for field in found.type])
    return groups.to_pandas().set_axis(text.index)


def info_values(info: pd.Series, key: str) -> pd.Series:
    """Return one key's text from each VCF INFO field, or NaN where the key is absent."""
    return extract(info, rf"(?:^|;)\Q{key}\E=(?P<value>[^;]*)")["value"].rename(key)
