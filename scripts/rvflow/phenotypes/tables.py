"""Reading columns from several phenotype tables, matched to the genotyped samples by ID."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.formats.tables.reader import Table, as_text, words
from rvflow.formats.tables.sample_ids import (
    FAMILY_NAMES,
    ID_NAMES,
    RESPELT,
    as_in_samples,
    match_ids,
)
from rvflow.phenotypes.id_columns import find_id_column
from rvflow.runtime.errors import InputError, Problems, listing, suggestion
from rvflow.runtime.left_out import leave_out

LEAST_OVERLAP = 0.1  # of the table's people or of the genotyped, whichever are fewer


@dataclass(frozen=True)
class Column:
    """One column of a phenotype table, with the sample that each cell belongs to."""

    table: Table
    cells: pd.Series  # of the genotyped people only, indexed by line
    people: np.ndarray  # each cell's place among the samples
    n_samples: int
    missing_values: Sequence[str] = ()
    has_real_negatives: bool = False  # so none of its numbers is suspected as a missing code

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Turn a number for each cell into one for each sample, NaN for those the table lacks."""
        by_sample = np.full(self.n_samples, np.nan)
        by_sample[self.people] = values
        return by_sample

    @property
    def words(self) -> pd.Series:
        return words(self.cells, self.missing_values)

    @property
    def plain_numbers(self) -> np.ndarray | None:
        return self.table.plain_numbers(self.cells, self.missing_values)

    @property
    def label(self) -> str:
        """Name the file and the column, for a message."""
        return f"{self.table.path}, column '{self.cells.name}'"


@dataclass(frozen=True)
class Sheets:
    """The phenotype tables of a study, which are read as if they were one.

    `real_negatives` names the columns whose numbers are never codes for missing values. Without
    `one_row_each`, a person may have several rows, as in a table of events.
    """

    paths: Sequence[Path]
    samples: pd.Index
    id_column: str | None = None
    missing_values: Sequence[str] = ()
    real_negatives: Sequence[str] = ()
    one_row_each: bool = True

    def _tables(self, names: Sequence[str]) -> list[Table]:
        return [Table(Path(path), [*self._id_names, *names]) for path in self.paths]

    @property
    def _id_names(self) -> list[str]:
        return [self.id_column, *ID_NAMES] if self.id_column else ID_NAMES

    def has(self, name: str) -> bool:
        """Tell whether any table has a column of this name."""
        return any(table.find(name) for table in self._tables([]))

    def names_like(self, patterns: Sequence[str]) -> list[str]:
        """Return the column names that match the patterns, in which only `*` is special."""
        known = [column for table in self._tables([]) for column in table.columns]
        names = []
        for pattern in patterns:
            folded = pattern.casefold().replace("[", "[[]").replace("?", "[?]")
            # A pattern without a match stays, for `read` to report.
            names += [name for name in known if fnmatchcase(name.casefold(), folded)] or [pattern]
        return list(dict.fromkeys(names))

    def read(self, names: Sequence[str]) -> dict[str, Column]:
        """Return the columns by name. One that is absent, or differs between tables, is refused."""
        tables = self._tables(names)
        found: dict[str, list[Column]] = {name: [] for name in names}
        problems = Problems()
        for table in [table for table in tables if any(map(table.find, names))]:
            with problems.collect():
                for name, column in self._columns(table, names).items():
                    found[name].append(column)
        known = [column for table in tables for column in table.columns]
        for name, columns in found.items():
            with problems.collect():
                if not any(table.find(name) for table in tables):
                    raise InputError(
                        f"No column '{name}' in {listing(self.paths)}. {suggestion(name, known)}"
                    )
                if not all(_same(columns[0], other) for other in columns[1:]):
                    raise InputError(
                        f"Column '{name}' differs between {listing(c.table.path for c in columns)}. "
                        "Keep it in one table."
                    )
        problems.raise_any()
        return {name: columns[0] for name, columns in found.items()}

    def _columns(self, table: Table, names: Sequence[str]) -> dict[str, Column]:
        spellings = {name: spelling for name in names if (spelling := table.find(name))}
        id_column = find_id_column(table, self.samples, self.id_column, spellings.values())
        family = table.find(*FAMILY_NAMES)
        keys = [id_column, family] if family else [id_column]
        rows = table.read([*keys, *spellings.values()])
        if rows.empty:
            raise InputError(f"{table.path} has no rows below its header. Export it again.")
        ids = as_text(rows[id_column])
        table.reject(ids, ids.isna() | (ids == ""), "is no sample ID. Give every row one.")
        fids = as_text(rows[family]).fillna("") if family else None
        people = self._match(table, as_in_samples(fids, ids, self.samples))
        leave_out(
            table.path, "line", int((people < 0).sum()), "they name no one whose genotypes pass QC"
        )
        if (people < 0).any():
            rows, people = rows[people >= 0], people[people >= 0]
        real = {name.casefold() for name in self.real_negatives}
        coding = people, len(self.samples), self.missing_values
        return {
            name: Column(table, rows[spelling], *coding, name.casefold() in real)
            for name, spelling in spellings.items()
        }

    def _match(self, table: Table, ids: pd.Series) -> np.ndarray:
        """Return each ID's sample number or -1. Refuse repeated IDs, and too small an overlap."""
        n_ids = ids.nunique()
        if self.one_row_each and n_ids < len(ids):
            why = "occurs twice. Keep one row per person or, if IDs repeat between families, give FID and IID."
            table.reject(ids, ids.duplicated(), why)
        people, respelt = match_ids(ids, self.samples)
        table.reject(ids, respelt, RESPELT)
        n_shared = np.count_nonzero(np.bincount(people + 1)[1:])
        if n_shared <= LEAST_OVERLAP * min(n_ids, len(self.samples)):
            raise InputError(
                f"{table.path} shares {f'only {n_shared:,}' if n_shared else 'none'} of its "
                f"{n_ids:,} samples with the genotypes. Its column '{ids.name}' has "
                f"{listing(ids[people < 0][:3])}; the genotypes have {listing(self.samples[:3])}. Use "
                "the same IDs, name the right column with `phenotypes: {id_column: NAME}` or, if the "
                "overlap is real, remove the rows of people without genotypes."
            )
        return people


def _same(one: Column, other: Column) -> bool:
    cells = [as_text(c.cells).set_axis(c.people).sort_index() for c in (one, other)]
    return cells[0].equals(cells[1])
