"""Reads PLINK 2 binary files."""

import io
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
from pgenlib import PgenReader, PvarReader

from rvflow.formats.calls.base import NO_CALL, Calls, HardCallReader, Site
from rvflow.formats.tables.reader import Table, read_headerless
from rvflow.runtime.errors import InputError


def read_dosages(reader: PgenReader, rows: np.ndarray) -> np.ndarray:
    """Return the ALT dosages in these rows as sites x samples, with NaN for a missing call."""
    values = np.empty((len(rows), reader.get_raw_sample_ct()), np.float32)
    for row, dosages in zip(rows.tolist(), values, strict=True):
        reader.read_dosages(row, dosages)
        dosages[np.flatnonzero(dosages < 0)] = np.nan  # while the row is in the processor's cache
    return values


class Reader(HardCallReader):
    """A .pgen file with its .pvar and .psam."""

    def __init__(self, pgen: Path, pvar: Path, psam: Path) -> None:
        table = Table(psam, ["IID"])
        if iid := table.find("IID"):
            people = table.read([iid, *filter(None, [table.find("FID")])])
        else:
            people = read_headerless(psam, 6)[[1, 0]]
        super().__init__(pgen, *(ids.tolist() for _, ids in people.items()))
        try:
            self._pvar = PvarReader(bytes(pvar))
            self._pgen = PgenReader(bytes(pgen), raw_sample_ct=len(self.samples), pvar=self._pvar)
        except RuntimeError as error:
            raise self._damaged(error) from None
        self._pvar_path = pvar
        self.n_sites = self._pvar.get_variant_ct()
        if self.n_sites:
            self.calls(self.n_sites - 1, 0)  # fails if the file is cut short

    @cached_property
    def _failed(self) -> dict[int, list[str]]:
        """The filters that each row failed, from the .pvar, since pgenlib does not give them."""
        with io.TextIOWrapper(pa.input_stream(self._pvar_path), "utf-8") as file:
            header = next((line.split() for line in file if not line.startswith("##")), [])
            if "FILTER" not in header:
                return {}
            column = header.index("FILTER")
            values = (line.split(None, column + 1)[column] for line in file if line.strip())
            return {
                row: text.split(";") for row, text in enumerate(values) if text not in ("PASS", ".")
            }

    def sites(self, rows: range) -> Iterator[Site]:
        pvar = self._pvar
        for row in rows:
            alleles = [
                pvar.get_allele_code(row, n).decode() for n in range(pvar.get_allele_ct(row))
            ]
            yield Site(
                pvar.get_variant_chrom(row).decode(),
                pvar.get_variant_pos(row),
                alleles,
                pvar.get_variant_id(row).decode(),
                self._failed.get(row, ()),
            )

    def calls(self, row: int, allele: int) -> Calls:
        try:
            if self._pvar.get_allele_ct(row) == 2:
                if allele == 0 and self._pgen.has_sparse(row):
                    samples, counts = self._pgen.read_sparse8(row)
                    return Calls.of_some(samples.astype(np.intp), counts)
                counts = np.empty(len(self.samples), np.int8)
                self._pgen.read(row, counts)
                return Calls.from_counts(allele, counts)
            pairs = np.empty(2 * len(self.samples), np.int32)
            self._pgen.read_alleles(row, pairs)
        except RuntimeError as error:
            raise self._damaged(error) from None
        return Calls.apart_from(allele, *np.maximum(pairs, NO_CALL).reshape(-1, 2).T)

    def dosages(self, rows: np.ndarray) -> np.ndarray:
        try:
            return read_dosages(self._pgen, rows)
        except RuntimeError as error:
            raise self._damaged(error) from None

    def _damaged(self, error: RuntimeError) -> InputError:
        return InputError(
            f"{self.path} is truncated, or does not fit its .pvar and .psam ({str(error).strip()}). "
            "Copy all three again."
        )
