"""Indexes and reads the reference genome. All outputs spell contig names as it does."""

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
    """The reference genome in a folder that `index_fasta` made. Positions start at 1."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / LINK
        self.name = self.path.resolve()
        self._fasta = pysam.FastaFile(str(self.path))
        self.contigs = list(self._fasta.references)
        self._by_key = {contig_key(contig): contig for contig in self.contigs}

    def find_contig(self, name: str) -> str | None:
        """Return the FASTA's spelling of a contig name, or None if it lacks that contig."""
        return name if name in self._fasta else self._by_key.get(contig_key(name))

    def contig(self, name: str, source: Path) -> str:
        """Return the FASTA's spelling of a contig name, or refuse the file `source` for it."""
        if (contig := self.find_contig(name)) is None:
            raise InputError(
                f"{source} has contig '{name}', but {self.name} has only "
                f"{listing(self.contigs)}. Use the FASTA that the variants were called against."
            )
        return contig

    def bases(self, contig: str, pos: int, length: int) -> str:
        """Return `length` bases from `pos` on, in upper case. There are fewer at a contig's end."""
        return self._fasta.fetch(contig, max(pos - 1, 0), pos - 1 + length).upper()

    def padded(self, contig: str, pos: int, length: int) -> str:
        """Return exactly `length` bases from `pos` on, with N beyond the contig's ends."""
        before = min(max(1 - pos, 0), length)
        return ("N" * before + self.bases(contig, max(pos, 1), length - before)).ljust(length, "N")

    def length(self, contig: str) -> int:
        """Return the number of bases of a contig."""
        return self._fasta.get_reference_length(contig)

    def has(self, contig: str, pos: int, allele: str) -> bool:
        """Whether the reference reads `allele` from `pos` on."""
        # VCF writes N where a FASTA has an ambiguity code.
        return re.sub("[^ACGT]", "N", self.bases(contig, pos, len(allele))) == allele

    def mismatch(self, contig: str, pos: int, alleles: str, source: Path) -> InputError:
        """Return the error for `alleles` of `source`, such as A or A/G, that the FASTA lacks."""
        found = self.bases(contig, pos, max(map(len, alleles.split("/"))))
        return InputError(
            f"REF alleles in {source} disagree with the FASTA: at {contig}:{pos} it has {alleles}, "
            f"but {self.name} has {found or 'no sequence'}. Use the FASTA of the genome build that "
            "the variants were called against."
        )

    def respell(self, contigs: pd.Series) -> pd.Series:
        """Return the contigs as the FASTA spells them, with NaN for those that it lacks."""
        return contigs.map({name: self.find_contig(name) for name in contigs.unique()})
