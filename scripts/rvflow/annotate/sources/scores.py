"""Looks up one score in any table or VCF that a user names."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from rvflow.annotate.lookup import INFO_VALUE, OURS, Lookup, info_field, with_info
from rvflow.annotate.score_files import KEY_SPELLINGS, ScoreFile, open_variant_file
from rvflow.annotate.source import Genome
from rvflow.formats.genomes.gene_ids import unversioned
from rvflow.runtime.errors import InputError, listing


class NamedScore(Lookup):
    """A source of the annotation `name`, from a table's column or a VCF's INFO key.

    `if_several` says what a row gets if several lines give it different values: an error, or a
    summary such as their `max`.
    """

    def __init__(
        self,
        genome: Genome,
        name: str,
        files: Sequence[Path],
        column: str | None,
        position_column: str | None,
        gene_column: str | None,
        if_several: str,
    ) -> None:
        super().__init__(genome, files)
        self.columns, self._name, self._column = [name], name, column or name
        self._spellings = KEY_SPELLINGS | ({"pos": [position_column]} if position_column else {})
        self._gene_column, self._if_several = gene_column, if_several

    def open(self, path: Path) -> ScoreFile:
        return open_variant_file(path, self._spellings)

    def _is_in_info(self, file: ScoreFile) -> bool:
        return "INFO" in file.columns and not file.find(self._column)

    def _genes(self, file: ScoreFile) -> list[str]:
        column = file.need(self._gene_column) if self._gene_column else file.find("gene_id")
        return [column] if column else []

    def fields(self, file: ScoreFile) -> list[str]:
        score = (
            info_field(file, self._column) if self._is_in_info(file) else file.need(self._column)
        )
        return [score, *self._genes(file)]

    def values(self, file: ScoreFile, found: pd.DataFrame) -> pd.DataFrame:
        if self._is_in_info(file):
            found = with_info(file, found, self._column)
            numbers = file.numbers(found[INFO_VALUE].rename(self._column), found)
        else:
            numbers = file.numbers(found[file.need(self._column)], found)
        values = pd.DataFrame({self._name: numbers}, found.index)
        for column in self._genes(file):
            genes = found[column].astype("str")
            has_same_id = unversioned(genes) == unversioned(found[OURS + "gene_id"])
            values = values[(has_same_id | (genes == found[OURS + "gene_name"])).to_numpy()]
        return values

    def combine(self, values: pd.DataFrame) -> pd.DataFrame:
        """Apply `if_several`. For "error", keep each distinct value for `annotate` to refuse."""
        if self._if_several == "error":
            values = values.dropna()
            return values[~values.reset_index().duplicated().to_numpy()]
        return values.groupby(level=0).agg(self._if_several)

    def annotate(self, rows: pd.DataFrame) -> pd.DataFrame:
        values = super().annotate(rows)
        if values.index.has_duplicates:
            row = rows.loc[values.index[values.index.duplicated()][0]]
            raise InputError(
                f"{listing(self.paths)} has several values of {self._column} for {row['chrom']}:"
                f"{row['pos']} {row['ref']}>{row['alt']}. Set `gene_column`, or `if_several: max`."
            )
        return values


SOURCE = NamedScore
