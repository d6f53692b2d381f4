"""The one loop over genes: each gene's qualifying variants and their carriers, read once."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from rvflow.config.settings.variants import VariantFilter
from rvflow.formats.columns import CADD_PHRED, EXTERNAL_MAF, SOURCE_OF, STORE_ROW, VARIANT_KEY
from rvflow.runtime.errors import InputError, listing, suggestion
from rvflow.runtime.progress import progress
from rvflow.stats.design import Design, from_columns
from rvflow.stats.frequency import maf_transform
from rvflow.store.annotations import annotation_names, load_annotations
from rvflow.store.frames import load_frame
from rvflow.store.genotypes import MISSING, Store, split_by_size
from rvflow.units.frequencies import KEPT, load_frequencies

log = logging.getLogger(__name__)
ANNOTATION_ROWS_PER_READ = 200_000
Choice = Callable[[pd.DataFrame], np.ndarray]


@dataclass(frozen=True)
class Gene:
    gene_id: str
    variants: np.ndarray  # rows of the store
    ref_is_minor: np.ndarray
    names: Sequence[str]
    annotations: np.ndarray  # variants x names
    genotypes: Design  # minor allele counts, a column per variant
    n_variants: int  # that someone analysed carries

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        return dict(zip(self.names, self.annotations.T, strict=True))


def genes_of_block(gene_table: Path, block: str = "1-of-1") -> pd.DataFrame:
    """Neighbouring genes that hold about an equal share of the variants."""
    number, n_blocks = map(int, block.split("-of-"))
    genes = load_frame(gene_table, "gene table").query("n_variants > 0")
    before = genes["n_variants"].cumsum() - genes["n_variants"]
    return genes[before * n_blocks // genes["n_variants"].sum() == number - 1]


def check_annotations_exist(wanted: Sequence[str], available: Sequence[str]) -> None:
    absent = [name for name in wanted if name not in available]
    messages = [
        f"No annotation is named '{name}'. {suggestion(name, available)} Further columns come from "
        "`annotations: {tables: [...]}` in the config."
        for name in absent
        if name not in SOURCE_OF
    ]
    for source in dict.fromkeys(filter(None, map(SOURCE_OF.get, absent))):
        names = listing((repr(name) for name in absent if SOURCE_OF.get(name) == source), 2)
        messages.append(
            f"No annotation is named {names}. Set `annotations.{source}` in the config, or give such "
            "columns in `annotations.tables`."
        )
    if messages:
        raise InputError("\n".join(messages))


@dataclass(frozen=True)
class GeneSource:
    """The files that a gene is read from, and the rule for its variants."""

    store: Path
    annotations: Path
    frequencies: Path
    variant_filter: VariantFilter
    quantiles: Path | None = None  # of each annotation across the genome, for methods that rank
    listed_maf: bool = (
        False  # take MAF and MAF_MB from the annotations, not from the people analysed
    )

    @classmethod
    def of(cls, files: Any, variant_filter: Mapping[str, Any]) -> Self:
        """From a job's named inputs and its plain settings."""
        paths = Path(files.store), Path(files.annotations), Path(files.frequencies)
        quantiles = Path(files.quantiles) if hasattr(files, "quantiles") else None
        return cls(*paths, VariantFilter(**variant_filter), quantiles)

    @cached_property
    def available(self) -> list[str]:
        return annotation_names(self.annotations)

    def describe_filter(self) -> str:
        rule, min_cadd = f"MAF < {self.variant_filter.max_maf:g}", self.variant_filter.min_cadd
        if min_cadd is None:
            return f"{rule}; no CADD filter, as it is off or CADD is not among the inputs"
        if CADD_PHRED not in self.available:
            return f"{rule}; no CADD filter, as no annotation table has {CADD_PHRED}"
        return f"{rule}; {CADD_PHRED} > {min_cadd:g} or unknown"

    def read(
        self,
        genes: pd.DataFrame,
        columns: Sequence[str],
        wanted: Choice | None = None,
        with_missing: bool = True,
        with_absent: bool = False,
    ) -> Iterator[Gene]:
        """Genes with a qualifying variant: one that passes the filter and is `wanted`.

        `with_absent` adds the variants that only people outside the analysis carry.
        """

        def gene_rows() -> Iterator[tuple[str, list[np.ndarray]]]:
            for rows in self.rows(genes, columns):
                chosen = rows["qualifies"] & (rows["present"] | with_absent)
                rows = rows[chosen & wanted(rows) if wanted else chosen]
                arrays = [rows[name].to_numpy() for name in (STORE_ROW, "ref_is_minor", "present")]
                arrays.append(rows[list(columns)].to_numpy(np.float64))
                for gene_id, own in rows.groupby("gene_id", sort=False).indices.items():
                    yield gene_id, [values[own] for values in arrays]

        with Store(self.store) as store:
            for gene_id, (variants, flipped, present, values) in progress(
                gene_rows(), "genes", len(genes)
            ):
                calls = store.read_minor(variants, flipped, with_missing)
                counts = np.where(calls.data == MISSING, np.nan, calls.data)
                yield Gene(
                    gene_id,
                    variants,
                    flipped,
                    columns,
                    values,
                    from_columns(calls, counts),
                    int(present.sum()),
                )

    def rows(self, genes: pd.DataFrame, columns: Sequence[str]) -> Iterator[pd.DataFrame]:
        """Every variant of some genes at a time, with whether it `qualifies` and is `present`."""
        check_annotations_exist(columns, [*self.available, *VARIANT_KEY])
        _log_once(self, f"Variants: {self.describe_filter()}")
        for _, own in genes.groupby("chrom", sort=False):
            for run in split_by_size(own["n_variants"].to_numpy(), ANNOTATION_ROWS_PER_READ):
                yield self._rows(own.iloc[run], columns)

    def _rows(self, genes: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
        optional = [name for name in (CADD_PHRED, EXTERNAL_MAF) if name in self.available]
        rows = load_annotations(self.annotations, genes, [STORE_ROW, "MAF", *columns, *optional])
        own = load_frequencies(self.frequencies, rows[STORE_ROW])
        if not self.listed_maf:
            maf = np.fmax(own["MAF"], rows.get(EXTERNAL_MAF, 0.0))
            rows = rows.assign(MAF=maf, MAF_MB=maf_transform(maf))
        qualifies = (rows["MAF"] < self.variant_filter.max_maf) & (own["pruned"] == KEPT)
        if self.variant_filter.min_cadd is not None and CADD_PHRED in rows:
            qualifies &= ~(rows[CADD_PHRED] <= self.variant_filter.min_cadd)
        return rows.assign(
            ref_is_minor=own["ref_is_minor"], present=own["MAF"] > 0, qualifies=qualifies
        )


@lru_cache(maxsize=1)
def _log_once(_: GeneSource, message: str) -> None:
    """A job reads from one source many times."""
    log.info(message)
