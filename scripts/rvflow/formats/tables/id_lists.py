"""Reads lists of people, such as those who withdrew, which may have titles, comments and notes."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from rvflow.formats.tables.id_forms import refuse_other_forms
from rvflow.formats.tables.layout import folded, split_fields
from rvflow.formats.tables.reader import Table, as_text, is_parquet
from rvflow.formats.tables.sample_ids import FAMILY_NAMES, ID_NAMES, RESPELT, match_ids
from rvflow.formats.tables.workbooks import is_workbook, read_sheets
from rvflow.runtime.errors import InputError, listing
from rvflow.runtime.files import open_text, reading
from rvflow.runtime.left_out import leave_out

ID_HEADINGS = [*map(folded, ID_NAMES), "person_id", "research_id", "subject_id", "participant.eid"]
FAMILY_HEADINGS = [*map(folded, FAMILY_NAMES)]
CELL_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")  # what a spreadsheet shows for a failed formula
TRAILING_COMMENT = re.compile(r"\s#(?![A-Z/0]+[!?]|N/A).*")
ADD_HEADER = "Give one ID on each line, or a header that calls the column of IDs IID."


class Line(NamedTuple):
    """A line of a list that is not empty."""

    number: int
    text: str
    fields: list[str]  # between its separators or, if it has none, its spaces
    is_split_at_spaces: bool
    is_comment: bool

    def cells(self, known: set[str]) -> list[str]:
        """Return the line's fields if one of them is a `known` ID, and otherwise its words."""
        if not known.isdisjoint(self.fields):
            return self.fields
        return [word.strip("\"'") for word in re.split(r"[\s,;|]+", self.text)]


def check_no_spaces(samples: Iterable[str], remedy: str) -> None:
    """Refuse IDs that a file split by spaces cannot hold."""
    if spaced := next((name for name in samples if len(name.split()) != 1), None):
        raise InputError(
            f"Sample ID '{spaced}' holds a space, which a .sample file and REGENIE's files cannot. "
            f"Rename the sample, or {remedy}."
        )


def read_id_list(path: Path, samples: pd.Index) -> np.ndarray:
    """Return a boolean for each sample, which says whether the list names it.

    The IDs are in the column that a header names or, without a header, one is on each line. Lines
    that name no sample are counted as left out, and refused if they look meant for one.
    """
    known = set(samples.tolist())
    lines = [
        _split(number, line, known)
        for number, text in enumerate(_read_lines(path), start=1)
        if (line := TRAILING_COMMENT.sub("", text).replace("\ufeff", "").strip(" \r\n")).strip()
    ]
    named: dict[int, str] = {}
    unknown: dict[int, list[str]] = {}
    for header, rows in _sections(lines, known):
        candidates = _candidates(path, header, rows, known)
        named |= _one_each(path, candidates, known)
        unknown |= {number: ids for number, ids in candidates.items() if number not in named}
    _refuse_near_misses(path, unknown, samples)
    is_named = np.asarray(samples.isin(list(named.values())))
    refuse_other_forms(path, unknown, samples, is_named)
    leave_out(path, "line", len(unknown), "they name no genotyped person")
    return is_named


def _read_lines(path: Path) -> list[str]:
    if is_parquet(path):
        table = Table(path, [])
        cells = table.read(table.columns).apply(as_text)
        return cells.to_csv(sep="\t", index=False).splitlines()
    if is_workbook(path):
        first, *others = (sheets := read_sheets(path)).values()
        if others:
            raise InputError(f"{path} has the sheets {listing(sheets)}. Keep only the list.")
        return first.splitlines()
    with reading(path), open_text(path) as file:
        return list(file)


def _split(number: int, text: str, known: set[str]) -> Line:
    if text in known:
        return Line(number, text, [text], False, False)
    options = [_fields(text, mark) for mark in "\t,;|" if mark in text]
    is_spaced = False
    if options:  # a note may hold any separator
        fields = next((option for option in options if not known.isdisjoint(option)), options[0])
    elif (whole := text.strip("\"'")) in known or folded(whole) in ID_HEADINGS:
        fields = [whole]
    else:
        fields, is_spaced = [word.strip("\"'") for word in text.split()], True
    is_comment = text[0] == "#" and fields[0] not in known and not CELL_ERROR.fullmatch(fields[0])
    if is_comment and is_spaced and fields[0] == "#":
        fields = fields[1:] or fields
    return Line(number, text, fields, is_spaced, is_comment)


def _fields(text: str, separator: str) -> list[str]:
    fields = split_fields(text, separator) if '"' in text else text.split(separator)
    return [field.strip().strip("'") for field in fields]


def _sections(lines: list[Line], known: set[str]) -> Iterator[tuple[Line | None, list[Line]]]:
    """Yield each possible header with the rows below it. Lists that were joined have several."""
    header, rows = None, list[Line]()
    for line in lines:
        if _may_be_header(line, known):
            yield header, rows
            header, rows = line, []
        elif not line.is_comment and any(line.fields):
            rows.append(line)
    yield header, rows


def _may_be_header(line: Line, known: set[str]) -> bool:
    if line.fields[0] in known or re.search(r"\d", line.fields[0]):
        return False
    names = [folded(field) for field in line.fields]
    # PLINK's headers start with #, but other such lines are comments.
    if line.is_comment and names[0] not in [*ID_HEADINGS, *FAMILY_HEADINGS]:
        return False
    return known.isdisjoint(line.fields) and any(name in ID_HEADINGS for name in names)


def _candidates(
    path: Path, header: Line | None, rows: list[Line], known: set[str]
) -> dict[int, list[str]]:
    """Return, by line number, the texts that may be the ID of the line's person."""
    if header is None or (len(header.fields) == 1 and not _has_row_numbers(header, rows)):
        return _anywhere(path, rows, known)
    names = [""] * _has_row_numbers(header, rows) + [folded(field) for field in header.fields]
    column = next(names.index(name) for name in ID_HEADINGS if name in names)
    family = next((names.index(name) for name in FAMILY_HEADINGS if name in names), None)
    # In a title, the place of the word "sample" says nothing about the rows.
    may_be_title = family is None and header.is_split_at_spaces
    if may_be_title and any(len(row.fields) != len(names) for row in rows):
        return _anywhere(path, rows, known)
    in_column: dict[int, list[str]] = {}
    for row in rows:
        lacks_separators = row.is_split_at_spaces and not header.is_split_at_spaces
        if len(row.fields) <= max(column, family or 0) or (
            lacks_separators and len(header.fields) > 1
        ):
            in_column |= _anywhere(path, [row], known)
            continue
        iid = row.fields[column]
        if column and len(row.fields) > len(names) and family is None:  # a note holds a separator
            in_column |= _anywhere(path, [row], known)
            continue
        if iid not in known and not known.isdisjoint(iid.split()):
            raise InputError(f"{path}, line {row.number}: '{iid}' is more than an ID. Correct it.")
        if not iid or CELL_ERROR.fullmatch(iid):
            raise InputError(f"{path}, line {row.number} has no ID. Give one, or remove the line.")
        joined = [] if family is None else [f"{row.fields[family]}_{iid}"]
        in_column[row.number] = joined if known.intersection(joined) else [*joined, iid]
    if family is not None or any(not known.isdisjoint(ids) for ids in in_column.values()):
        return in_column
    if may_be_title:
        return _anywhere(path, rows, known)
    for row in rows:
        if not known.isdisjoint(row.fields):
            raise InputError(
                f"{path}: the column '{names[column]}' names no genotyped person, but line "
                f"{row.number} names one in another column. {ADD_HEADER}"
            )
    return in_column


def _has_row_numbers(header: Line, rows: list[Line]) -> bool:
    """Whether the rows start with their numbers, which have no heading, as R writes them."""
    return bool(rows) and all(
        len(row.fields) == len(header.fields) + 1 and row.fields[0] == str(number)
        for number, row in enumerate(rows, start=1)
    )


def _anywhere(path: Path, rows: list[Line], known: set[str]) -> dict[int, list[str]]:
    """Return the `_candidates` of rows without a header: any cell, or the first two as FID_IID."""
    candidates: dict[int, list[str]] = {}
    first_line, shared_places, all_are_plain = 0, set[int](), True
    for row in rows:
        cells = row.cells(known)
        if CELL_ERROR.fullmatch(row.text):
            raise InputError(f"{path}, line {row.number} has no ID. Give one, or remove the line.")
        joined = "_".join(cells[:2])
        whole = [row.text] if len(cells) > 1 else []  # as a number with thousands marks is
        candidates[row.number] = [joined, *cells] if joined in known else [*cells, *whole]
        places = {place for place, cell in enumerate(cells) if cell in known}
        if not places:
            continue
        # A number, or an ID late in the line, could belong to a note unless all lines agree.
        all_are_plain &= min(places) <= 1 and not cells[min(places)].isdigit()
        shared_places = shared_places & places if first_line else places
        first_line = first_line or row.number
        if not (shared_places or all_are_plain):
            raise InputError(
                f"{path}, line {row.number} names a person in another column than the lines above "
                f"it, so one may be a note. Start a note with #. {ADD_HEADER}"
            )
    return candidates


def _one_each(path: Path, candidates: dict[int, list[str]], known: set[str]) -> dict[int, str]:
    named = {}
    for number, ids in candidates.items():
        if len(people := known.intersection(ids)) > 1:
            raise InputError(f"{path}, line {number} names several people. {ADD_HEADER}")
        if people:
            named[number] = people.pop()
    return named


def _refuse_near_misses(path: Path, unknown: dict[int, list[str]], samples: pd.Index) -> None:
    """Refuse a line that names no sample, but has a sample's ID respelt or a part of one."""
    if not unknown:
        return
    ids = pd.Series(unknown, dtype=object).explode().astype("str").str.strip(".:")
    people, respelt = match_ids(ids[ids != ""], samples)
    for number, name in ids[ids != ""][respelt.to_numpy() | (people >= 0)].items():
        raise InputError(f"{path}, line {number}: '{name}' {RESPELT}")
    parts = [name.split("_") for name in samples[samples.str.contains("_", regex=False)].tolist()]
    families = {"_".join(words[:cut]) for words in parts for cut in range(1, len(words))}
    iids = {"_".join(words[cut:]) for words in parts for cut in range(1, len(words))}
    needs_family = len({words[-1] for words in parts}) < len(parts)
    for number, (first, *others) in unknown.items():
        is_pair = bool(others) and others[0] in iids
        if is_pair and not needs_family:
            part = others[0]
        elif not is_pair and (first in iids or (first in families and not others)):
            part = first
        else:
            continue
        raise InputError(
            f"{path}, line {number}: '{part}' is only a part of a sample ID, which are like "
            f"{listing(samples[:2])}. Give the whole ID, or the genotypes' FID and then the IID."
        )
