"""The output of an earlier run of VEP."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.annotate.lookup import ALLELE, OURS, ROW, Lookup, regrouped, with_context
from rvflow.annotate.source import Genome
from rvflow.annotate.transcript import change_of
from rvflow.annotate.vep_fields import VepFields
from rvflow.columns import GENE_CONTEXT
from rvflow.errors import InputError
from rvflow.formats.score_files import ScoreFile
from rvflow.formats.vep import VepFile, alleles_as_printed

TABLE_KEY = ["chrom", "pos", "end", "Allele"]


class VepOutput(Lookup):
    def __init__(
        self,
        genome: Genome,
        files: Sequence[Path],
        condel: Path | None,
        gnomad_field: str | None,
        columns: Mapping[str, str],
    ) -> None:
        super().__init__(genome, files)
        self._files = {path: VepFile(path) for path in files}
        self._fields = {
            path: VepFields(path, file.fields, condel, gnomad_field, columns)
            for path, file in self._files.items()
        }
        self.columns = self._fields[files[0]].columns
        if others := [path for path in files if self._fields[path].columns != self.columns]:
            raise InputError(
                f"{others[0]} has other annotations than {files[0]}. Run VEP with the same options for all."
            )

    def open(self, path: Path) -> VepFile:
        return self._files[path]

    def fields(self, file: ScoreFile) -> list[str]:
        return self._files[file.path].columns_for(self._fields[file.path].needed)

    def values(self, file: ScoreFile, found: pd.DataFrame) -> pd.DataFrame:
        own, fields = self._files[file.path], self._fields[file.path]
        records = own.records(found, fields.needed)
        return fields.values(file, records[_is_own_allele(records)] if own.is_vcf else records)

    def annotate(self, rows: pd.DataFrame) -> pd.DataFrame:
        wanted = with_context(rows)
        values = [
            self.values(file, found)
            for file in self._files.values()
            for found in (
                self.matches(file, wanted) if file.is_vcf else self._in_table(file, wanted)
            )
        ]
        if not values:
            return pd.DataFrame(columns=self.columns)
        return self._fields[self.paths[0]].choose(pd.concat(values), rows)

    def check(self) -> None:
        if all(file.is_vcf for file in self._files.values()):
            return super().check()
        for file in self._files.values():
            lines = file.sample(self.fields(file)).assign(
                **{OURS + name: "" for name in GENE_CONTEXT}
            )
            if not file.is_vcf:
                self.values(file, lines.assign(**{OURS + "gene_id": lines["Gene"]}))

    def _in_table(self, file: VepFile, wanted: pd.DataFrame) -> Iterator[pd.DataFrame]:
        """A table has no REF. It places an allele, less its anchor, from one position to another."""
        changes = map(change_of, *(wanted[name].tolist() for name in ("pos", "ref", "alt")))
        printed = [(min(start, end), max(start, end), alt or "-") for start, end, alt in changes]
        wanted = wanted.assign(**pd.DataFrame(printed, wanted.index, TABLE_KEY[1:]))
        # An insertion of two bases looks like a substitution of its two neighbours.
        wanted = wanted[~wanted.duplicated([*TABLE_KEY, OURS + "gene_id"], keep=False)]
        wanted = wanted.rename_axis(ROW).reset_index()
        for lines in regrouped(file.rows_at(wanted, self.fields(file))):
            if len(found := file.with_ends(lines).merge(wanted, on=TABLE_KEY).set_index(ROW)):
                yield found


def _is_own_allele(records: pd.DataFrame) -> np.ndarray:
    """In a record of several alleles, VEP takes one's padding for a change, and miscalls it."""
    is_own = ~records["ALT"].str.contains(",", regex=False).to_numpy()
    shared = records.loc[~is_own, ["REF", "ALT", ALLELE, "Allele", "ref", "alt"]]
    is_own[~is_own] = [
        padded == ref
        and printed
        == alleles_as_printed(ref, alts.split(","))[number]
        == alleles_as_printed(ref, [alt])[0]
        for padded, alts, number, printed, ref, alt in shared.to_numpy()
    ]
    return is_own


SOURCE = VepOutput
