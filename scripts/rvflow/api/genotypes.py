"""Genotypes as SciPy matrices."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from rvflow.api.paths import PathLike, absolute
from rvflow.formats.columns import STORE_ROW, VARIANT_KEY
from rvflow.formats.genomes.contigs import contig_key
from rvflow.pipeline.paths import made_by
from rvflow.runtime.errors import InputError, suggestion
from rvflow.store.genotypes import MISSING, Store


@dataclass(frozen=True)
class Genotypes:
    """The allele counts of some variants, for everyone in the store."""

    counts: sparse.csc_array  # people x variants. A missing call is 0 here
    missing: sparse.csc_array  # true for a missing call
    samples: pd.Index
    variants: pd.DataFrame  # a row per column of `counts`

    def __repr__(self) -> str:
        return f"<Genotypes of {len(self.samples):,} people at {len(self.variants):,} variants>"


class GenotypeStore:
    """A genotype store. It keeps no file open, so the workflow may run beside a notebook."""

    def __init__(self, path: PathLike) -> None:
        self.path = made_by("qc", absolute(path))
        self._version = self.path.stat().st_mtime_ns
        with Store(self.path) as store:
            self.samples, self.n_variants = store.samples.rename("sample"), store.n_variants

    def __repr__(self) -> str:
        return f"<GenotypeStore of {len(self.samples):,} people at {self.path}>"

    def check_is_current(self) -> None:
        """Raise if the store has been made again since it was opened."""
        if made_by("qc", self.path).stat().st_mtime_ns != self._version:
            raise InputError(f"{self.path} has changed since it was opened. Open it again.")

    @cached_property
    def variants(self) -> pd.DataFrame:
        """A table of every variant. Its column `variant` gives the row in the store."""
        self.check_is_current()
        with Store(self.path) as store:
            table = store.variants().rename_axis(STORE_ROW).reset_index()
        return table[list(dict.fromkeys([*VARIANT_KEY, *table]))]

    @cached_property
    def _positions(self) -> np.ndarray:
        with Store(self.path) as store:
            return store.variants(["pos"])["pos"].to_numpy()

    def region(self, chrom: str | int, start: int, end: int) -> Genotypes:
        """Return the ALT allele counts from `start` to `end`, both included and counted from 1."""
        rows = self.variants
        names = {contig_key(name): name for name in rows["chrom"].unique()}
        if (contig := names.get(contig_key(str(chrom)))) is None:
            raise InputError(
                f"{self.path} has no contig '{chrom}'. {suggestion(str(chrom), names.values())}"
            )
        return self.genotypes(rows[(rows["chrom"] == contig) & rows["pos"].between(start, end)])

    def genotypes(self, variants: pd.DataFrame) -> Genotypes:
        """Return the allele counts of the variants in a table's `variant` column, in its order.

        ALT is counted, or REF where the table's `ref_is_minor` is true.
        """
        self.check_is_current()
        rows, first, places = np.unique(
            variants[STORE_ROW].to_numpy(np.int64), return_index=True, return_inverse=True
        )
        flipped = np.asarray(variants.get("ref_is_minor", np.zeros(len(variants))), bool)[first]
        with Store(self.path) as store:
            is_from_store = ((rows >= 0) & (rows < store.n_variants)).all()
            if is_from_store and "pos" in variants:
                is_from_store = (self._positions[rows[places]] == variants["pos"]).all()
            if not is_from_store:
                raise InputError(
                    f"{self.path} lacks some of these variants. Take them from its own tables."
                )
            calls = store.read_minor(rows, flipped)[places].T
        missing = calls == MISSING
        # Wide integers, since products of 8-bit matrices overflow silently.
        counts = calls.astype(np.int64) - MISSING * missing
        return Genotypes(counts, missing, self.samples, variants.reset_index(drop=True))


def open_store(path: PathLike) -> GenotypeStore:
    """Open a genotypes.h5 alone. It knows only positions; use `open_results` to ask for genes."""
    return GenotypeStore(path)
