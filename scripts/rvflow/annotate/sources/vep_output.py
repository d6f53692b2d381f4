"""Takes annotations from the output of an earlier run of VEP."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.annotate.lookup import ALLELE, OURS, ROW, Lookup, regrouped, with_context
from rvflow.annotate.score_files import ScoreFile
from rvflow.annotate.source import Genome
from rvflow.annotate.transcript import change_of
from rvflow.annotate.vep_fields import VepFields
from rvflow.annotate.vep_file import VepFile, alleles_as_printed
from rvflow.formats.columns import GENE_CONTEXT
from rvflow.runtime.errors import InputError

TABLE_KEY = ["chrom", "pos", "end", "Allele"]
LINE = "__line"


class VepOutput(Lookup):
    """A source of VEP's consequences and scores, from files that all have the same annotations."""

    marks = ()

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
        vep_file, fields = self._files[file.path], self._fields[file.path]
        records = vep_file.records(found.assign(**{LINE: np.arange(len(found))}), fields.needed)
        if vep_file.is_vcf:
            records = records[_is_of_rows_allele(file.path, records)]
        return fields.values(file, records)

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
        """Yield the lines of a table that match `wanted`, as `matches` does for a VCF.

        A table has no REF. It gives an allele without its anchor base, and its first and last
        position.
        """
        changes = map(change_of, *(wanted[name].tolist() for name in ("pos", "ref", "alt")))
        printed = [(min(start, end), max(start, end), alt or "-") for start, end, alt in changes]
        wanted = wanted.assign(**pd.DataFrame(printed, wanted.index, TABLE_KEY[1:]))
        # An insertion of two bases looks like a substitution of its two neighbours.
        wanted = wanted[~wanted.duplicated([*TABLE_KEY, OURS + "gene_id"], keep=False)]
        wanted = wanted.rename_axis(ROW).reset_index()
        for lines in regrouped(file.rows_at(wanted, self.fields(file))):
            if len(found := file.with_ends(lines).merge(wanted, on=TABLE_KEY).set_index(ROW)):
                yield found


def _is_of_rows_allele(path: Path, records: pd.DataFrame) -> np.ndarray:
    """Return which records of a VCF describe their row's ALT allele.

    An allele that is padded to fit the others of its line gets none, because VEP takes the padding
    for a change and miscalls it.
    """
    is_match = ~records["ALT"].str.contains(",", regex=False).to_numpy()
    is_multiallelic = ~is_match
    is_match[~is_multiallelic] = _is_of_only_allele(path, records[~is_multiallelic])
    multiallelic = records.loc[is_multiallelic, ["REF", "ALT", ALLELE, "Allele", "ref", "alt"]]
    is_match[is_multiallelic] = [
        padded == ref
        and printed
        == alleles_as_printed(ref, alts.split(","))[number]
        == alleles_as_printed(ref, [alt])[0]
        for padded, alts, number, printed, ref, alt in multiallelic.to_numpy()
    ]
    return is_match


def _is_of_only_allele(path: Path, records: pd.DataFrame) -> np.ndarray:
    """Return which records describe the only ALT allele of their line.

    A line that was split after VEP ran still has the entries of its former other alleles.
    """
    printed, lines = records["Allele"].str.upper(), records[LINE].to_numpy()
    is_match = (
        (printed == records["alt"]) & (records["ref"].str.len() == records["alt"].str.len())
    ).to_numpy(copy=True)
    doubted = np.flatnonzero(np.isin(lines, lines[~is_match]))
    alleles = printed.iloc[doubted].to_numpy()
    sites = records[["chrom", "pos", "REF", "ALT", "ref", "alt"]].iloc[doubted].to_numpy()
    for entries in pd.Series(doubted).groupby(lines[doubted]).indices.values():
        chrom, pos, padded_ref, padded_alt, ref, alt = sites[entries[0]]
        change, seen = change_of(pos, ref, alt).alt, set(alleles[entries]) - {"*"}
        spellings = {
            change or "-",
            *alleles_as_printed(ref, [alt]),
            *alleles_as_printed(padded_ref.upper(), [padded_alt.upper()]),
        }
        if len(seen) > 1:
            # The former record may have padded or shifted this allele, which keeps its new bases.
            possible = {allele for allele in seen if Counter(change) <= Counter(allele)}
            if len(possible) != 1:
                raise InputError(
                    f"{path}, {chrom}:{pos} {padded_ref}>{padded_alt}: CSQ has entries for alleles "
                    f"{', '.join(sorted(seen))}, and which is this record's cannot be told. Give "
                    "the file as VEP wrote it, or split the records first and run VEP again."
                )
            spellings &= possible
        is_match[doubted[entries]] = [allele in spellings for allele in alleles[entries]]
    return is_match


SOURCE = VepOutput
