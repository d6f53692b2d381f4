"""AbSplice-DNA, as the largest score over tissues, from a run of it or from its downloads."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.annotate.lookup import OURS, Lookup
from rvflow.annotate.source import Genome, unversioned
from rvflow.columns import ABSPLICE
from rvflow.errors import InputError
from rvflow.formats.score_files import KEY_SPELLINGS, ScoreFile, extract

SUFFIXES = (".tsv", ".csv", ".gz", ".bgz", ".parquet")
GENE_IN_NAME = re.compile(r"ENS[A-Z]*G\d+")


class AbSplice(Lookup):
    columns = (ABSPLICE,)

    def __init__(self, genome: Genome, files: Sequence[Path]) -> None:
        paths = []
        for path in files:
            inside = (
                sorted(p for p in path.iterdir() if p.suffix in SUFFIXES)
                if path.is_dir()
                else [path]
            )
            if not inside:
                raise InputError(
                    f"{path} holds no table of AbSplice scores. Name the folder that does."
                )
            paths += inside
        super().__init__(genome, paths)

    def files_for(self, rows: pd.DataFrame) -> Iterator[tuple[Path, pd.DataFrame]]:
        """The downloads have a file per gene, named after it."""
        of_gene = rows.groupby(unversioned(rows[OURS + "gene_id"])).indices
        for path in self.paths:
            if len(genes := GENE_IN_NAME.findall(path.name)) != 1:
                yield path, rows
            elif genes[0] in of_gene:
                yield path, rows.iloc[of_gene[genes[0]]]

    def open(self, path: Path) -> ScoreFile:
        file = ScoreFile(path, ["gene_id"])
        if position := file.find("pos", "start"):
            contig = file.need(*KEY_SPELLINGS["chrom"])
            file.locate(contig, position, zero_based=position.casefold() == "start")
        else:
            file.locate(file.need("variant"))
        return file

    def allele_fields(self, file: ScoreFile) -> list[str]:
        return super().allele_fields(file) if file.find("ref") else [file.need("variant")]

    def alleles(self, file: ScoreFile, lines: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
        if file.find("ref"):
            return super().alleles(file, lines)
        parts = extract(lines[file.need("variant")], r":(?P<ref>\w+)>(?P<alt>\w+)$")
        return parts["ref"], parts["alt"]

    def fields(self, file: ScoreFile) -> list[str]:
        tissues = [name for name in file.columns if name.startswith(ABSPLICE)]
        return [file.need("gene_id"), *(tissues or [file.need(ABSPLICE)])]

    def values(self, file: ScoreFile, found: pd.DataFrame) -> pd.DataFrame:
        gene, *tissues = self.fields(file)
        largest = np.fmax.reduce([file.numbers(found[name], found) for name in tissues])
        is_own = unversioned(found[gene].astype("str")) == unversioned(found[OURS + "gene_id"])
        return pd.DataFrame({ABSPLICE: largest}, found.index)[is_own.to_numpy()]


SOURCE = AbSplice
