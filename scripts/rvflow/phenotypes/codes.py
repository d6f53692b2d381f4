"""Who has any of a list of diagnosis or medication codes."""

import re
from collections.abc import Mapping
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


def has_code(rule: Mapping[str, Any], sheets: Sheets, must_occur: bool = True) -> np.ndarray:
    """1 or 0 for each sample. NaN if the phenotype tables have no row for them."""
    listed = list(rule["codes"])
    if rule["codes_file"]:
        with reading(path := Path(rule["codes_file"])), open_text(path) as file:
            lines = (line.partition("#")[0].strip("\"', \t\r\n") for line in file)
            listed += [re.split(BETWEEN_CODES, line)[0] for line in lines if line]
    wanted = _plain(pd.Series(listed, dtype="str"))
    prefixes = tuple(wanted[wanted.str.endswith("*")].str.rstrip("*"))
    found = np.full(len(sheets.samples), np.nan)
    if rule["table"]:
        # A table of records has a row for each event, and none for a person without any.
        sheets, found = (
            replace(sheets, paths=[rule["table"]], one_row_each=False),
            np.zeros(len(found)),
        )
    examples: list[str] = []
    for column in sheets.read(sheets.names_like(rule["columns"])).values():
        cells = as_text(column.cells).set_axis(column.people).dropna()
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
        examples += distinct[:3].tolist()
    if must_occur and not (found == 1).any():
        raise InputError(
            f"No one has any of the codes {listing(listed)} in column {listing(rule['columns'])}, "
            f"which holds values such as {listing(examples[:3])}. Correct the codes; a * at the end "
            "of one matches all that start with it."
        )
    return found
