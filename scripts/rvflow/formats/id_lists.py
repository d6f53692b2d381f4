"""Lists of people, such as those who withdrew, with any titles, comments and notes."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from rvflow.errors import InputError, listing
from rvflow.files import open_text, reading
from rvflow.formats.sample_ids import FAMILY_NAMES, ID_NAMES, RESPELT, match_ids
from rvflow.formats.table_layout import folded, split_fields
from rvflow.formats.tables import Table, as_text, is_parquet
from rvflow.formats.workbooks import is_workbook, read_sheets
from rvflow.left_out import leave_out

ID_HEADINGS = [*map(folded, ID_NAMES), "person_id", "research_id", "subject_id", "participant.eid"]
ADD_HEADER = "Give one ID on each line, or a header that calls the column of IDs IID."


class Line(NamedTuple):
    """A line of a list that is not empty."""

    number: int
    cells: list[str]
    is_split_at_spaces: bool
    is_comment: bool


def check_no_spaces(samples: Iterable[str], remedy: str) -> None:
    """Refuse IDs that a file split by spaces cannot hold."""
    if spaced := next((name for name in samples if len(name.split()) != 1), None):
        raise InputError(
            f"Sample ID '{spaced}' holds a space, which a .sample file and REGENIE's files cannot. "
            f"Rename the sample, or {remedy}."
        )


def read_id_list(path: Path, samples: pd.Index) -> np.ndarray:
    """Which samples a list names: in the column that its header says, or one on each line."""
    known = set(samples.tolist())
    lines = [
        _split(number, line, known)
        for number, text in enumerate(_read_lines(path), start=1)
        if (line := re.sub(r"\s#\s.*|\s#(?!N/A)\w.*|\ufeff", "", text).strip(" \r\n")).strip()
    ]
    named: dict[int, str] = {}
    unknown: dict[int, list[str]] = {}
    for header, rows in _sections(lines, known):
        candidates = _candidates(path, header, rows, known)
        named |= _one_each(path, candidates, known)
        unknown |= {number: ids for number, ids in candidates.items() if number not in named}
    _refuse_near_misses(path, unknown, samples)
    leave_out(path, "line", len(unknown), "they name no genotyped person")
    return np.asarray(samples.isin(list(named.values())))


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


def _split(number: int, line: str, known: set[str]) -> Line:
    if line in known:
        return Line(number, [line], False, False)
    separator = next((mark for mark in "\t,;|" if mark in line), "\t")
    cells = [cell.strip().strip("'") for cell in split_fields(line, separator)]
    is_comment = line.startswith("#") and known.isdisjoint([cells[0], *cells[0].split()[:1]])
    if any(cell in known or folded(cell) in ID_HEADINGS for cell in cells):
        return Line(number, cells, False, is_comment)
    if is_comment:
        cells[0] = cells[0].lstrip("#")
    words = [word.strip("\"'") for cell in cells for word in re.split(r"[\s,;|]+", cell.strip())]
    return Line(number, words, len(words) > len(cells), is_comment)


def _sections(lines: list[Line], known: set[str]) -> Iterator[tuple[Line | None, list[Line]]]:
    """Rows, below the line that may be their header. Lists that were joined have several."""
    header, rows = None, list[Line]()
    for line in lines:
        if _may_be_header(line, known):
            yield header, rows
            header, rows = line, []
        elif not line.is_comment and any(line.cells):
            rows.append(line)
    yield header, rows


def _may_be_header(line: Line, known: set[str]) -> bool:
    if line.cells[0] in known or re.search(r"\d", line.cells[0]):
        return False
    names = [folded(cell) for cell in line.cells]
    # PLINK's headers start with #, but other such lines are comments.
    if line.is_comment and names[0] not in [*ID_HEADINGS, *map(folded, FAMILY_NAMES)]:
        return False
    return known.isdisjoint(line.cells) and any(name in ID_HEADINGS for name in names)


def _candidates(
    path: Path, header: Line | None, rows: list[Line], known: set[str]
) -> dict[int, list[str]]:
    """By line, the texts that may be its person's ID."""
    if header is None:
        return _anywhere(path, rows, known)
    names = [folded(cell) for cell in header.cells]
    # R gives the column of row numbers no heading.
    if rows and all(len(row.cells) == len(names) + 1 for row in rows):
        numbers = [row.cells[0] for row in rows]
        if numbers == [str(number + 1) for number in range(len(rows))]:
            names.insert(0, "")
    # In a title, the place of the word "sample" says nothing about the rows.
    is_prose = header.is_split_at_spaces or header.is_comment
    if is_prose and any(len(row.cells) != len(names) for row in rows):
        return _anywhere(path, rows, known)
    column = next(names.index(name) for name in ID_HEADINGS if name in names)
    family = next((names.index(n) for n in map(folded, FAMILY_NAMES) if n in names), None)
    in_column = {}
    for row in rows:
        if len(row.cells) <= max(column, family or 0) or not row.cells[column]:
            in_column |= _anywhere(path, [row], known)
        elif family is None:
            in_column[row.number] = [row.cells[column]]
        else:
            joined = f"{row.cells[family]}_{row.cells[column]}"
            in_column[row.number] = [joined] if joined in known else [joined, row.cells[column]]
    if any(not known.isdisjoint(ids) for ids in in_column.values()):
        return in_column
    if is_prose and family is None:
        return _anywhere(path, rows, known)
    for row in rows:
        if family is None and not known.isdisjoint(row.cells):
            raise InputError(
                f"{path}: the column '{names[column]}' names no genotyped person, but line "
                f"{row.number} names one in another column. {ADD_HEADER}"
            )
    return in_column


def _anywhere(path: Path, rows: list[Line], known: set[str]) -> dict[int, list[str]]:
    """Without a header, an ID may be in any cell, or be the first two as FID and IID."""
    candidates, shared_places = {}, None
    for row in rows:
        joined = "_".join(row.cells[:2])
        candidates[row.number] = [joined, *row.cells] if joined in known else row.cells
        places = {place for place, cell in enumerate(row.cells) if cell in known}
        if not places:
            continue
        # A number, or an ID late in the line, could belong to a note unless all lines agree.
        is_plain = min(places) <= 1 and not row.cells[min(places)].isdigit()
        if shared_places is None or shared_places[0] & places:
            shared_places = (places & shared_places[0] if shared_places else places), row, is_plain
        elif not (is_plain and shared_places[2]):
            raise InputError(
                f"{path}: lines {shared_places[1].number} and {row.number} name a person in "
                f"different columns, so one may be a note. Start a note with #. {ADD_HEADER}"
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
    """A line that was meant to name a genotyped person must not pass as naming a stranger."""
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
