"""Columns of several phenotype tables, matched to the genotyped samples by ID."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.errors import InputError, Problems, listing, suggestion
from rvflow.formats.tables import Table, as_text

ID_NAMES = ["IID", "sample", "sample_id", "sampleid", "eid", "f.eid", "participant_id", "id", "s"]


@dataclass(frozen=True)
class Column:
    table: Table
    cells: pd.Series  # of the genotyped people only, indexed by line
    people: np.ndarray  # each cell's place among the samples
    n_samples: int

    def spread(self, values: np.ndarray) -> np.ndarray:
        """One number per cell to one per sample, NaN for people whom the table lacks."""
        by_sample = np.full(self.n_samples, np.nan)
        by_sample[self.people] = values
        return by_sample

    @property
    def label(self) -> str:
        return f"{self.table.path}, column '{self.cells.name}'"


def read_columns(
    paths: Sequence[Path], names: Sequence[str], samples: pd.Index, id_column: str | None
) -> dict[str, Column]:
    id_names = [id_column] if id_column else ID_NAMES
    tables = [Table(path, [*id_names, *names]) for path in paths]
    problems = Problems()
    found: dict[str, list[Column]] = {name: [] for name in names}
    for table in tables:
        spellings = {name: own for name in names if (own := table.find(name))}
        if not spellings:
            continue
        with problems.collect():
            ids = table.find(*id_names) or _first_column(table, id_column, list(spellings.values()))
            rows = table.read([ids, *spellings.values()])
            people = _match(table, as_text(rows[ids]), samples)
            for name, own in spellings.items():
                cells = rows.loc[people >= 0, own]
                found[name].append(Column(table, cells, people[people >= 0], len(samples)))
    known = [column for table in tables for column in table.columns]
    for name, columns in found.items():
        with problems.collect():
            if not any(table.find(name) for table in tables):
                raise InputError(
                    f"No column '{name}' in {listing(paths)}. {suggestion(name, known)}"
                )
            if not all(_same(columns[0], other) for other in columns[1:]):
                raise InputError(
                    f"Column '{name}' differs between {listing(c.table.path for c in columns)}. "
                    "Keep it in one table."
                )
    problems.raise_any()
    return {name: columns[0] for name, columns in found.items()}


def _first_column(table: Table, id_column: str | None, used: list[str]) -> str:
    if id_column or table.columns[0] in used:
        raise InputError(
            f"{table.path} has no sample ID column '{id_column or 'sample'}'. Add one, or name it "
            "in the config with `phenotypes: {id_column: NAME}`."
        )
    return table.columns[0]


def _same(one: Column, other: Column) -> bool:
    cells = [as_text(c.cells).set_axis(c.people).sort_index() for c in (one, other)]
    return cells[0].equals(cells[1])


def _match(table: Table, ids: pd.Series, samples: pd.Index) -> np.ndarray:
    table.reject(ids, ids.isna() | (ids == ""), "is no sample ID. Give every row one.")
    table.reject(ids, ids.duplicated(), "occurs twice. Keep one row per person.")
    people = samples.get_indexer(ids)

    def loosely(names: pd.Series) -> pd.Series:
        return names.str.lower().str.removesuffix(".0").str.lstrip("0")

    # A spreadsheet strips zeros from some IDs only, which would silently lose those people.
    left_over = loosely(samples.delete(people[people >= 0]).to_series())
    table.reject(
        ids,
        loosely(ids).isin(left_over) & (people < 0),
        "differs from a genotyped sample only in leading zeros, letter case or a decimal point. "
        "Spell IDs exactly as the genotypes do, and keep them as text in a spreadsheet.",
    )
    if not (people >= 0).any():
        raise InputError(
            f"{table.path} shares no sample with the genotypes. Its column '{ids.name}' has "
            f"{listing(ids, 3)}; the genotypes have {listing(samples, 3)}. Use the same IDs, or name "
            "the right column with `phenotypes: {id_column: NAME}`."
        )
    return people
