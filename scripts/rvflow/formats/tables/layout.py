"""Finds the header line of a text table, and what separates its fields."""

import csv
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from rvflow.runtime.errors import InputError

WHITESPACE = " "
SEPARATORS = ["\t", ",", ";", "|", WHITESPACE]
LINES_SEARCHED_FOR_HEADER = 500


class Layout(NamedTuple):
    """What the first lines of a table show."""

    header_line: int  # from 1
    separator: str
    columns: list[str]
    has_landmark: bool
    has_decimal_commas: bool


def folded(name: str) -> str:
    """Return the spelling in which column names are compared: `sample_id` for `#Sample ID`."""
    return name.strip().lstrip("#").strip().casefold().replace(" ", "_")


def split_fields(line: str, separator: str) -> list[str]:
    """Return a line's fields, without their quotes."""
    line = line.strip() if separator == WHITESPACE else line.strip("\r\n")
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def find_layout(
    path: Path,
    lines: Sequence[str],
    landmarks: Collection[str],
    separators: Sequence[str] = SEPARATORS,
) -> Layout:
    """Find the header and the separator from the first `lines` of a table.

    `landmarks` are names of columns that the caller expects. The header is the first line that has
    one of them or, if none does, the first that has as many fields as the rows.
    """
    filled = [line for line in lines if line.strip("".join(SEPARATORS) + "\r\n")]
    if not filled:
        raise InputError(f"{path} is empty. It needs a header line and rows.")
    # A title may hold any separator, but the rows below it agree on the table's own.
    rows = filled[len(filled) // 2 :][:20]
    widths = {sep: [len(split_fields(row, sep)) for row in rows] for sep in separators}
    steady = [sep for sep in separators if min(widths[sep]) == max(widths[sep]) > 1]
    used = [sep for sep in separators if max(widths[sep]) > 1]
    wanted = {folded(name) for name in landmarks if name}
    for needs_landmark in (True, False):
        for separator in steady + used or separators[:1]:
            width = max(widths[separator], key=widths[separator].count)
            for number, line in enumerate(lines, start=1):
                names = [name.strip() for name in split_fields(line, separator)]
                if len(names) == width - 1 and _is_from_r(line, lines[number:][:2], separator):
                    names.insert(0, "")
                has_landmark = not wanted.isdisjoint(map(folded, names))
                is_one_named_column = has_landmark and len(names) == width == 2 and not names[0]
                if sum(map(bool, names)) < min(width, 2) and not is_one_named_column:
                    continue
                if needs_landmark and not has_landmark:
                    continue
                if len(names) == width or (needs_landmark and separator != WHITESPACE):
                    cells = (cell for row in rows for cell in split_fields(row, separator))
                    has_commas = any(re.fullmatch(r"-?\d+,\d+", cell) for cell in cells)
                    return Layout(number, separator, names, has_landmark, has_commas)
    raise InputError(f"{path} has no header line. Name its columns in the first line.")


def _is_from_r(header: str, below: Sequence[str], separator: str) -> bool:
    """Whether the rows start with a name or number that has no heading, as R writes them."""
    rows = [split_fields(line, separator) for line in below]
    if not all(len(row) > 1 and row[-1] for row in rows):
        return False
    is_quoted = all(line.startswith('"') for line in [header, *below])
    return len(rows) == 2 and (is_quoted or [row[0] for row in rows] == ["1", "2"])
