"""Sample IDs in users' files, and their places among the genotyped samples."""

import logging
import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rvflow.errors import InputError
from rvflow.files import open_text, reading

log = logging.getLogger(__name__)
ID_NAMES = ["IID", "sample", "sample_id", "sampleid", "eid", "f.eid", "participant_id", "id", "s"]
RESPELT = (
    "differs from a genotyped sample only in leading zeros, letter case or the form of a "
    "number. Spell IDs exactly as the genotypes do, and keep them as text in a spreadsheet."
)


def match_ids(ids: pd.Series, samples: pd.Index) -> tuple[np.ndarray, pd.Series]:
    """Each ID's place among the samples or -1, and which IDs are a sample's, respelt.

    A spreadsheet strips zeros from some IDs only, which would silently lose those people.
    """

    def loosely(names: pa.Array) -> pa.Array:
        return pc.utf8_ltrim(pc.replace_substring_regex(pc.utf8_lower(names), r"\.0$", ""), "0")

    # Arrow's look-ups take a tenth of the time of pandas', which first make Python strings.
    given, known = (pa.array(names, pa.large_string()) for names in (ids, samples))
    people = np.array(pc.index_in(given, known).fill_null(-1), np.intp)
    is_respelt = people < 0
    if is_respelt.any():
        others = given.filter(is_respelt)
        left_over = known.filter(np.bincount(people + 1, minlength=len(known) + 1)[1:] == 0)
        has_exponent = pc.match_substring_regex(others, r"^\d(\.\d+)?[eE]\+\d+$")
        found = pc.or_(pc.is_in(loosely(others), loosely(left_over)), has_exponent)
        is_respelt[people < 0] = np.array(found.fill_null(False))
    return people, pd.Series(is_respelt, ids.index)


def check_no_spaces(samples: Iterable[str], remedy: str) -> None:
    if spaced := next((name for name in samples if len(name.split()) != 1), None):
        raise InputError(
            f"Sample ID '{spaced}' holds a space, which a .sample file and REGENIE's files cannot. "
            f"Rename the sample, or {remedy}."
        )


def read_id_list(path: Path, samples: pd.Index) -> np.ndarray:
    """Which samples a list names: in the column that its header says, or one on each line."""
    with reading(path), open_text(path) as file:
        lines = (re.sub(r"\s#.*|\ufeff", "", line).strip() for line in file)
        rows = {n: _fields(line, samples) for n, line in enumerate(lines, start=1) if line}
    headers = (
        [re.sub("^#", "", n).replace(" ", "_").lower() for n in row] for row in rows.values()
    )
    wanted = [name.lower() for name in ID_NAMES]
    named = [row.index(name) for row in islice(headers, 20) for name in wanted if name in row]
    if named:
        rows = {n: row[named[0] :][:1] or row for n, row in rows.items()}
    ids = pd.Series(rows, dtype=object).explode().dropna().astype("str")
    people, respelt = match_ids(ids, samples)
    n_named = ids[people >= 0].groupby(level=0).nunique()
    if (n_named > 1).any():
        raise InputError(
            f"{path}, line {(n_named > 1).idxmax()} names several people. Give one ID on each line, "
            "or a header that calls the column of IDs IID."
        )
    for line, name in ids[respelt & ~ids.index.isin(n_named.index)][:1].items():
        raise InputError(f"{path}, line {line}: '{name}' {RESPELT}")
    return np.isin(np.arange(len(samples)), people)


def _fields(line: str, samples: pd.Index) -> list[str]:
    cells = [line] if line in samples else re.split(r"[\t,;|]", line)
    cells = [cell.strip("\"' ") for cell in cells]
    is_whole = any(cell in samples or cell.replace(" ", "_").lower() in ID_NAMES for cell in cells)
    return (
        cells
        if is_whole
        else [word.strip("\"'") for cell in cells for word in cell.split() or [""]]
    )
