"""The reference genome. Its spelling of contig names is the one that all outputs use."""

import os
import re
import shutil
from pathlib import Path

import pandas as pd
import pysam

from rvflow.formats.genomes.contigs import contig_key
from rvflow.runtime.errors import InputError, listing
from rvflow.runtime.files import atomic, reading

LINK = "genome.fa"


def index_fasta(fasta: Path, folder: Path) -> None:
    """Link the FASTA into `folder` and index it there, since its own folder may be read-only."""
    with reading(fasta), atomic(folder) as draft:
        written = fasta.stat().st_mtime
        draft.mkdir()
        (draft / LINK).symlink_to(fasta.resolve())
        for suffix in (".fai", ".gzi"):
            index = Path(f"{fasta}{suffix}")
            if index.exists() and index.stat().st_mtime >= written:
                shutil.copyfile(index, draft / f"{LINK}{suffix}")
        try:
            pysam.FastaFile(str(draft / LINK)).close()
        except (OSError, ValueError):
            raise InputError(
                f"{fasta} cannot be indexed as FASTA. It must be plain text or compressed with "
                "bgzip (not gzip), with lines of one length."
            ) from None


class Reference:
    """A folder made by `index_fasta`."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / LINK
        self.name = self.path.resolve()
        self._handles: dict[int, pysam.FastaFile] = {}
        self.contigs = list(self._fasta.references)
        self._by_key = {contig_key(contig): contig for contig in self.contigs}

    @property
    def _fasta(self) -> pysam.FastaFile:
        """Forked workers would move each other's place in one open file."""
        if (process := os.getpid()) not in self._handles:
            self._handles[process] = pysam.FastaFile(str(self.path))
        return self._handles[process]

    def find_contig(self, name: str) -> str | None:
        return name if name in self._fasta else self._by_key.get(contig_key(name))

    def contig(self, name: str, source: Path) -> str:
        if (contig := self.find_contig(name)) is None:
            raise InputError(
                f"{source} has contig '{name}', but {self.name} has only "
                f"{listing(self.contigs)}. Use the FASTA that the variants were called against."
            )
        return contig

    def bases(self, contig: str, pos: int, length: int) -> str:
        return self._fasta.fetch(contig, max(pos - 1, 0), pos - 1 + length).upper()

    def padded(self, contig: str, pos: int, length: int) -> str:
        """Like `bases`, with N beyond the contig's ends."""
        before = min(max(1 - pos, 0), length)
        return ("N" * before + self.bases(contig, max(pos, 1), length - before)).ljust(length, "N")

    def length(self, contig: str) -> int:
        return self._fasta.get_reference_length(contig)

    def has(self, contig: str, pos: int, allele: str) -> bool:
        # VCF writes N where a FASTA has an ambiguity code.
        return re.sub("[^ACGT]", "N", self.bases(contig, pos, len(allele))) == allele

    def mismatch(self, contig: str, pos: int, alleles: str, source: Path) -> InputError:
        found = self.bases(contig, pos, max(map(len, alleles.split("/"))))
        return InputError(
            f"REF alleles in {source} disagree with the FASTA: at {contig}:{pos} it has {alleles}, "
            f"but {self.name} has {found or 'no sequence'}. Use the FASTA of the genome build that "
            "the variants were called against."
        )

    def respell(self, contigs: pd.Series) -> pd.Series:
        """Contigs as the FASTA spells them, NaN for those that it lacks."""
        return contigs.map({name: self.find_contig(name) for name in contigs.unique()})
