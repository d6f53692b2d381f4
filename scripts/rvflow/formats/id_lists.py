"""Sample IDs in users' files, and their places among the genotyped samples."""

import logging
import re
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.errors import InputError
from rvflow.files import open_text, reading

log = logging.getLogger(__name__)
ID_NAMES = ["IID", "sample", "sample_id", "sampleid", "eid", "f.eid", "participant_id", "id", "s"]
RESPELT = (
    "differs from a genotyped sample only in leading zeros, letter case or a decimal point. Spell "
    "IDs exactly as the genotypes do, and keep them as text in a spreadsheet."
)


def match_ids(ids: pd.Series, samples: pd.Index) -> tuple[np.ndarray, pd.Series]:
    """Each ID's place among the samples or -1, and which IDs are a sample's, respelt.

    A spreadsheet strips zeros from some IDs only, which would silently lose those people.
    """

    def loosely(names: pd.Series) -> pd.Series:
        return names.str.lower().str.removesuffix(".0").str.lstrip("0")

    people = samples.get_indexer(ids)
    left_over = loosely(samples.delete(people[people >= 0]).to_series())
    return people, loosely(ids).isin(left_over) & (people < 0)


def read_id_list(path: Path, samples: pd.Index) -> np.ndarray:
    """Which samples a list names. It has an ID or `FID IID` on each line, or a header."""
    with reading(path), open_text(path) as file:
        lines = {number: line.strip() for number, line in enumerate(file, start=1) if line.strip()}
    fields = {
        n: [f.strip("\"' ") for f in re.split(r" *[\t,;|] *| +", line)] for n, line in lines.items()
    }
    headers = ([name.lstrip("#").lower() for name in row] for row in list(fields.values())[:20])
    named = [row.index(name) for row in headers for name in map(str.lower, ID_NAMES) if name in row]
    whole = {number: line.strip("\"',;") for number, line in lines.items()}
    columns = [
        {n: row[place] for n, row in fields.items() if len(row) > place}
        for place in [*named[:1], 1, 0]
    ]
    listed = np.zeros(len(samples), bool)
    for column in [whole, *columns]:
        ids = pd.Series(column, dtype="str")
        people, respelt = match_ids(ids, samples)
        if respelt.any():
            raise InputError(
                f"{path}, line {respelt.idxmax()}: '{ids[respelt.idxmax()]}' {RESPELT}"
            )
        listed[people[people >= 0]] = True
        if listed.any() and column is not whole:
            break
    return listed
