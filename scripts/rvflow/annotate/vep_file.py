"""Reads VEP's output as a VCF, as a table (--tab), or in its default form with an Extra column."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rvflow.annotate.score_files import ScoreFile, extract, info_values
from rvflow.runtime.errors import InputError

EXTRA = "Extra"
DESCRIBED_FIELD = re.compile(r"## (\S+) : ")


class VepFile(ScoreFile):
    """An output file of VEP. `fields` lists the fields that its records have."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, ["POS", "Location"])
        self.is_vcf = "INFO" in self.columns
        if self.is_vcf:
            if (description := self.info_description("CSQ")) is None:
                raise InputError(f"{path} has no INFO field CSQ. Give the output of `vep --vcf`.")
            self.fields = description.partition("Format: ")[2].partition('"')[0].split("|")
            self.locate(self.need("CHROM"), self.need("POS"))
        else:
            described = [
                found[1] for line in self.comments if (found := DESCRIBED_FIELD.match(line))
            ]
            self.fields = list(dict.fromkeys([*self.columns, *described * (EXTRA in self.columns)]))
            self.locate(self.need("Location"))

    def columns_for(self, fields: Sequence[str]) -> list[str]:
        """Return the file's columns that must be read to get these fields."""
        if self.is_vcf:
            return ["REF", "ALT", "INFO"]
        return ["Location", *(field if field in self.columns else EXTRA for field in fields)]

    def with_ends(self, lines: pd.DataFrame) -> pd.DataFrame:
        """Add `end`, the last position of the Location, to the lines of a table."""
        return lines.assign(end=extract(lines["Location"], r"(?P<end>\d+)$")["end"].astype("Int64"))

    def records(self, lines: pd.DataFrame, fields: Sequence[str]) -> pd.DataFrame:
        """Return a row for each allele and transcript, indexed by line, with `fields` as text."""
        if not self.is_vcf:
            extra = {
                f: info_values(lines[EXTRA], f).fillna("") for f in fields if f not in self.columns
            }
            return lines.drop(columns=EXTRA, errors="ignore").assign(**extra)
        entries = pc.split_pattern(
            pa.array(info_values(lines["INFO"], "CSQ"), pa.large_string()), ","
        )
        parts = pc.split_pattern(pc.list_flatten(entries), "|")
        records = lines.drop(columns="INFO").iloc[pc.list_parent_indices(entries).to_numpy()]
        if (odd := pc.list_value_length(parts).to_numpy() != len(self.fields)).any():
            line = records.iloc[odd.argmax()]
            raise InputError(
                f"{self.path}, {line['chrom']}:{line['pos']}: CSQ does not have the {len(self.fields)} "
                "fields that the header lists. Give the file as VEP wrote it."
            )
        return records.assign(
            **{f: pd.array(pc.list_element(parts, self.fields.index(f)), "str") for f in fields}
        )


def alleles_as_printed(ref: str, alts: Sequence[str]) -> list[str]:
    """Return the ALT alleles as VEP's field Allele spells them.

    VEP drops the first base of a record with an indel, if all its alleles share that base.
    """
    if any(len(alt) != len(ref) for alt in alts) and all(alt[0] in (ref[0], "*") for alt in alts):
        return [alt if alt == "*" else alt[1:] or "-" for alt in alts]
    return list(alts)
