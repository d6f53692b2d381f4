"""Reads PLINK 1 binary files."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pgenlib import PgenReader

from rvflow.formats.calls.base import Calls, HardCallReader, Site
from rvflow.formats.calls.pgen import read_dosages
from rvflow.formats.tables.reader import read_headerless
from rvflow.runtime.errors import InputError
from rvflow.runtime.files import reading

VARIANT_MAJOR = b"\x6c\x1b\x01"
CELLS_PER_READ = 32_000_000


class Reader(HardCallReader):
    """A .bed file with its .bim and .fam. Allele 0 is the .bim's A2, and allele 1 is its A1."""

    def __init__(self, bed: Path, bim: Path, fam: Path) -> None:
        people = read_headerless(fam, 6)
        super().__init__(bed, people[1].tolist(), people[0].tolist())
        self._bim = read_headerless(bim, 6)
        self._bim[3] = pd.to_numeric(self._bim[3], errors="coerce")
        if (unplaced := self._bim[3].isna()).any():
            raise InputError(
                f"{bim}, line {unplaced.idxmax()}: column 4 is not a position. Give a whole number."
            )
        self.n_sites = len(self._bim)
        with reading(bed), bed.open("rb") as file:
            if file.read(3) != VARIANT_MAJOR:
                raise InputError(
                    f"{bed} is not a PLINK 1 .bed file. Make it with plink --make-bed."
                )
        expected = 3 + self.n_sites * -(-len(self.samples) // 4)
        if bed.stat().st_size != expected:
            raise InputError(
                f"{bed} is truncated or belongs to other files: it has {bed.stat().st_size:,} bytes, "
                f"but {bim.name} and {fam.name} call for {expected:,}. Copy all three again."
            )
        self._rows, self._counts = range(0), np.empty(0)

    @cached_property
    def _bed(self) -> Any:
        from pysnptools.snpreader import Bed

        # With these given, pysnptools leaves the .fam and .bim alone. It would refuse `chr1`.
        iid, sid = np.full((len(self.samples), 2), ""), np.full(self.n_sites, "")
        pos = np.ones((self.n_sites, 3))
        return Bed(str(self.path), count_A1=True, iid=iid, sid=sid, pos=pos, num_threads=1)

    @cached_property
    def _pgen(self) -> PgenReader:
        """A second reader for dosages, which pgenlib unpacks several times as fast."""
        return PgenReader(bytes(self.path), len(self.samples), self.n_sites)

    def sites(self, rows: range) -> Iterator[Site]:
        for chrom, name, _, pos, a1, a2 in self._bim.iloc[rows.start : rows.stop].itertuples(
            index=False
        ):
            yield Site(chrom, int(pos), [a2, a1], name)

    def dosages(self, rows: np.ndarray) -> np.ndarray:
        return read_dosages(self._pgen, rows)

    def calls(self, row: int, allele: int) -> Calls:
        if row not in self._rows:
            self._rows = range(
                row, min(row + 1 + CELLS_PER_READ // len(self.samples), self.n_sites)
            )
            block = self._bed[:, row : self._rows.stop]
            self._counts = block.read(order="F", dtype=np.int8, _require_float32_64=False).val
        return Calls.from_counts(allele, self._counts[:, row - self._rows.start])
