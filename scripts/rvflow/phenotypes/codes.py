"""Who has any of a list of diagnosis or medication codes."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rvflow.errors import InputError, listing
from rvflow.files import open_text, reading
from rvflow.formats.tables import as_text
from rvflow.phenotypes.tables import Sheets

BETWEEN_CODES = r"""[\s,;|\[\]"']+"""


def _plain(codes: pd.Series) -> pd.Series:
    """E11.9 and e119 are one code."""
    return codes.str.upper().str.replace(".", "", regex=False)


def _read_codes(path: Path) -> Iterator[str]:
    """The first word of each line, which a description may follow."""
    with reading(path), open_text(path) as file:
        for number, line in enumerate(file, start=1):
            code, *rest = re.split(BETWEEN_CODES, line.partition("#")[0].strip("\"',; \t\r\n"))
            if rest and all(re.fullmatch(r"[A-Za-z]?\d[\d.]+\*?", word) for word in rest):
                raise InputError(f"{path}, line {number} has several codes. Give each a line.")
            if code:
                yield code


def has_code(
    rule: Mapping[str, Any], sheets: Sheets, notes: list[str], must_occur: bool = True
) -> np.ndarray:
    """1 or 0 for each sample. NaN if the phenotype tables have no row for them."""
    listed = [
        *rule["codes"],
        *(_read_codes(Path(rule["codes_file"])) if rule["codes_file"] else []),
    ]
    wanted = _plain(pd.Series(listed, dtype="str"))
    prefixes = tuple(wanted[wanted.str.endswith("*")].str.rstrip("*"))
    found = np.full(len(sheets.samples), np.nan)
    if rule["table"]:
        # A table of records has a row for each event, and none for a person without any.
        sheets, found = (
            replace(sheets, paths=[rule["table"]], one_row_each=False),
            np.zeros(len(found)),
        )
    seen: set[str] = set()
    for column in sheets.read(sheets.names_like(rule["columns"])).values():
        cells = as_text(column.cells.set_axis(column.people).explode().dropna().infer_objects())
        # Spreadsheets and pandas write a numeric code as 1140861958.0 where a column has gaps.
        cells = cells[cells != ""].str.replace(r"^(\d{4,})\.0$", r"\1", regex=True)
        cell_number, distinct = pd.factorize(cells)
        codes = _plain(
            distinct.to_series(index=range(len(distinct)))
            .str.split(BETWEEN_CODES, regex=True)
            .explode()
            .astype("str")
        )
        matches = (
            (codes.isin(wanted) | codes.str.startswith(prefixes))
            .groupby(level=0)
            .any()
            .to_numpy(bool)
        )
        found[column.people] = np.nan_to_num(found[column.people])
        found[cells.index[matches[cell_number]]] = 1
        seen |= set(codes)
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
    """A code that was meant as a group or a range would silently turn its cases into controls."""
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
