"""Looks up AbSplice-DNA, in the output of a run of it or in its downloads."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from rvflow.annotate.lookup import OURS, Lookup, match
from rvflow.annotate.score_files import KEY_SPELLINGS, LARGEST, ScoreFile, extract
from rvflow.annotate.source import Genome
from rvflow.formats.columns import ABSPLICE
from rvflow.formats.genomes.gene_ids import unversioned
from rvflow.runtime.errors import InputError, listing

SUFFIXES = (".tsv", ".csv", ".gz", ".bgz", ".parquet")
GENE_IN_NAME = re.compile(r"ENS[A-Z]*G\d+")


def _gene_of(path: Path) -> str | None:
    genes = GENE_IN_NAME.findall(path.name)
    return genes[0] if len(genes) == 1 else None


class AbSplice(Lookup):
    """A source of the gene's largest score over tissues. Each of `files` may be a folder."""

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
        self._origin = listing(files)

    def open(self, path: Path) -> ScoreFile:
        file = ScoreFile(path, ["gene_id"])
        if position := file.find("pos", "start"):
            contig = file.need(*KEY_SPELLINGS["chrom"])
            file.locate(contig, position, zero_based=position.casefold() == "start")
        else:
            file.locate(file.need("variant"))
        file.collapsed = [name for name in file.columns if name.startswith(ABSPLICE)] or [
            file.need(ABSPLICE)
        ]
        return file

    def reads_everything(self) -> bool:
        return any(self.open(path).contigs is None for path in self.paths if not _gene_of(path))

    def allele_fields(self, file: ScoreFile) -> list[str]:
        return super().allele_fields(file) if file.find("ref") else [file.need("variant")]

    def fields(self, file: ScoreFile) -> list[str]:
        return [file.need("gene_id")]

    def with_alleles(self, file: ScoreFile, lines: pd.DataFrame) -> pd.DataFrame:
        """Return the lines with `ref`, `alt` and `gene_id`, whatever the layout of their file."""
        if not file.find("ref"):
            lines = lines.join(extract(lines[file.need("variant")], r":(?P<ref>\w+)>(?P<alt>\w+)$"))
        names = {file.find(name): name for name in ("ref", "alt", "gene_id")}
        return lines.set_axis([names.get(name, name) for name in lines], axis=1)

    def values(self, file: object, found: pd.DataFrame) -> pd.DataFrame:
        is_same_gene = unversioned(found["gene_id"].astype("str")) == unversioned(
            found[OURS + "gene_id"]
        )
        return found.loc[is_same_gene.to_numpy(), LARGEST].to_frame(ABSPLICE)

    def all_values(self, wanted: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        """Match the lines of all files together, since the downloads have a file for each gene."""
        for found in match(self._origin, self._lines(wanted), wanted):
            yield found, self.values(None, found)

    def _lines(self, wanted: pd.DataFrame) -> Iterator[pd.DataFrame]:
        places = wanted[["chrom", "pos"]]
        of_gene = wanted.groupby(unversioned(wanted[OURS + "gene_id"])).indices
        for path in self.paths:
            if (gene := _gene_of(path)) is None or gene in of_gene:
                file, sought = self.open(path), places.iloc[of_gene[gene]] if gene else places
                for lines in file.rows_at(sought, [*self.allele_fields(file), *self.fields(file)]):
                    yield self.with_alleles(file, lines)


SOURCE = AbSplice
