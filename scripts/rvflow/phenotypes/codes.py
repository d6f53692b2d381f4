"""Finding the people who have any of a list of diagnosis or medication codes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rvflow.formats.tables.reader import as_text
from rvflow.phenotypes.tables import Sheets
from rvflow.runtime.errors import InputError, listing
from rvflow.runtime.files import open_text, reading

BETWEEN_CODES = r"""[\s,;|\[\]"']+"""


def _plain(codes: pd.Series) -> pd.Series:
    """Drop case and dots, so that E11.9 and e119 are one code."""
    return codes.str.upper().str.replace(".", "", regex=False)


def _read_codes(path: Path) -> Iterator[str]:
    """Yield the first word of each line, which a description may follow."""
    with reading(path), open_text(path) as file:
        for number, line in enumerate(file, start=1):
            code, *rest = re.split(BETWEEN_CODES, line.partition("#")[0].strip("\"',; \t\r\n"))
            if rest and all(re.fullmatch(r"[A-Za-z]?\d[\d.]+\*?", word) for word in rest):
                raise InputError(f"{path}, line {number} has several codes. Give each a line.")
            if code:
                yield code


class CodeColumns(NamedTuple):
    """Columns of codes, read once for all the rules that search them."""

    status: np.ndarray  # 0 for each sample, or NaN if the phenotype tables have no row for them
    people: np.ndarray  # the sample number of each filled cell
    texts: np.ndarray  # each filled cell's number among the distinct texts
    codes: pd.Series  # the codes in each distinct text, indexed by its number

    @classmethod
    def read(cls, sheets: Sheets, table: str | None, patterns: Sequence[str]) -> "CodeColumns":
        """Read the columns that match `patterns`, from `table` or else the phenotype tables."""
        status = np.full(len(sheets.samples), 0.0 if table else np.nan)
        if table:  # it has a row for each event, and none for a person without any
            sheets = replace(sheets, paths=[Path(table)], one_row_each=False)
        filled = []
        for column in sheets.read(sheets.names_like(patterns)).values():
            cells = as_text(column.cells.set_axis(column.people).explode().dropna().infer_objects())
            filled.append(cells[cells != ""])
            status[column.people] = 0
        cells = pd.concat(filled)
        texts, distinct = pd.factorize(cells)
        # Spreadsheets and pandas write a numeric code as 1140861958.0 where a column has gaps.
        whole = pd.Series(distinct).str.replace(r"^(\d{4,})\.0$", r"\1", regex=True)
        codes = _plain(whole.str.split(BETWEEN_CODES, regex=True).explode().astype("str"))
        return cls(status, cells.index.to_numpy(), texts, codes)


def has_code(
    rule: Mapping[str, Any], columns: CodeColumns, notes: list[str], must_occur: bool = True
) -> np.ndarray:
    """Return, for each sample, 1 if they have any of the rule's codes and 0 if not.

    A person for whom the phenotype tables have no row gets NaN. Codes that no one has are added to
    `notes`. With `must_occur`, it is an error if no one has any.
    """
    listed = [
        *rule["codes"],
        *(_read_codes(Path(rule["codes_file"])) if rule["codes_file"] else []),
    ]
    wanted = _plain(pd.Series(listed, dtype="str"))
    prefixes = tuple(wanted[wanted.str.endswith("*")].str.rstrip("*"))
    codes, found = columns.codes, columns.status.copy()
    matches = (codes.isin(wanted) | codes.str.startswith(prefixes)).groupby(level=0).any()
    found[columns.people[matches.to_numpy(bool)[columns.texts]]] = 1
    seen = set(codes.unique().tolist())
    where = f"column {listing(rule['columns'])}"
    unmatched = [
        code
        for code, plain in zip(listed, wanted, strict=True)
        if _is_unused(code, plain, seen, where)
    ]
    if must_occur and not (found == 1).any():
        raise InputError(
            f"No one has any of the codes {listing(listed)} in {where}, "
            f"which holds values such as {listing(sorted(seen)[:3])}. Correct the codes; a * at the end "
            "of one matches all that start with it."
        )
    if unmatched:
        notes.append(f"No one has the code {listing(unmatched)} in {where}.")
    return found


def _is_unused(code: str, plain: str, seen: set[str], where: str) -> bool:
    """Tell whether no one has the code, and refuse one that looks meant as a prefix or a range.

    Such a code would silently turn its cases into controls.
    """
    if plain in seen:
        return False
    longer = sorted(other for other in seen if other.startswith(plain.rstrip("*")))
    if longer and not plain.endswith("*"):
        raise InputError(
            f"No one has exactly the code {code} in {where}, but some have {listing(longer, 3)}. "
            f"Write {code}* for all that start with it, or remove it."
        )
    if re.search(r"\d\*? ?[-\u2013] ?[A-Z]?\d", plain):
        raise InputError(f"The code {code} for {where} is a range. List its codes, such as I60*.")
    return not longer
