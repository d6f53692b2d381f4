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
    """One gene's qualifying variants, with their annotations and genotypes."""

    gene_id: str
    variants: np.ndarray  # rows of the store
    ref_is_minor: np.ndarray
    names: Sequence[str]
    annotations: np.ndarray  # variants x names
    genotypes: Design  # minor allele counts, a column per variant
    n_variants: int  # that someone analysed carries

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """Each annotation by its name, with a value per variant."""
        return dict(zip(self.names, self.annotations.T, strict=True))


def genes_of_block(gene_table: Path, block: str = "1-of-1") -> pd.DataFrame:
    """Return the genes of a block such as "3-of-8", leaving out those without variants.

    A block holds neighbouring genes, and all blocks hold about the same number of variants.
    """
    number, n_blocks = map(int, block.split("-of-"))
    genes = load_frame(gene_table, "gene table").query("n_variants > 0")
    before = genes["n_variants"].cumsum() - genes["n_variants"]
    return genes[before * n_blocks // genes["n_variants"].sum() == number - 1]


def check_annotations_exist(wanted: Sequence[str], available: Sequence[str]) -> None:
    """Raise an InputError that names the absent annotations, and says how to supply them."""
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
    # Whether MAF and MAF_MB come from the annotations, and not from the people analysed.
    listed_maf: bool = False

    @classmethod
    def of(cls, files: Any, variant_filter: Mapping[str, Any]) -> Self:
        """Make the source from a job's named inputs and its plain settings."""
        paths = Path(files.store), Path(files.annotations), Path(files.frequencies)
        quantiles = Path(files.quantiles) if hasattr(files, "quantiles") else None
        return cls(*paths, VariantFilter(**variant_filter), quantiles)

    @cached_property
    def available(self) -> list[str]:
        """The names of the annotations."""
        return annotation_names(self.annotations)

    def describe_filter(self) -> str:
        """Say which variants qualify, in words for the log."""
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
        """Yield each of `genes` that has a variant which passes the filter and is `wanted`.

        `columns` names the annotations to read. `wanted` takes a table from `rows`, and returns a
        flag for each row. Without `with_missing`, a missing call counts as no minor allele.
        `with_absent` adds the variants that only people outside the analysis carry.
        """

        def gene_rows() -> Iterator[tuple[str, list[np.ndarray]]]:
            for rows in self.rows(genes, columns):
                chosen = rows["qualifies"] & (rows["present"] | with_absent)
                rows = rows[chosen & wanted(rows) if wanted else chosen]
                arrays = [rows[name].to_numpy() for name in (STORE_ROW, "ref_is_minor", "present")]
                arrays.append(rows[list(columns)].to_numpy(np.float64))
                for gene_id, places in rows.groupby("gene_id", sort=False).indices.items():
                    yield gene_id, [values[places] for values in arrays]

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
        """Yield tables with a row for every variant of `genes`, several whole genes at a time.

        Besides `columns`, a row says whether the variant `qualifies` under the filter, whether it
        is `present` among the people analysed, and whether `ref_is_minor`.
        """
        check_annotations_exist(columns, [*self.available, *VARIANT_KEY])
        _log_once(self, f"Variants: {self.describe_filter()}")
        for _, of_contig in genes.groupby("chrom", sort=False):
            for run in split_by_size(of_contig["n_variants"].to_numpy(), ANNOTATION_ROWS_PER_READ):
                yield self._rows(of_contig.iloc[run], columns)

    def _rows(self, genes: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
        optional = [name for name in (CADD_PHRED, EXTERNAL_MAF) if name in self.available]
        rows = load_annotations(self.annotations, genes, [STORE_ROW, "MAF", *columns, *optional])
        counted = load_frequencies(self.frequencies, rows[STORE_ROW])
        if not self.listed_maf:
            maf = np.fmax(counted["MAF"], rows.get(EXTERNAL_MAF, 0.0))
            rows = rows.assign(MAF=maf, MAF_MB=maf_transform(maf))
        qualifies = (rows["MAF"] < self.variant_filter.max_maf) & (counted["pruned"] == KEPT)
        if self.variant_filter.min_cadd is not None and CADD_PHRED in rows:
            qualifies &= ~(rows[CADD_PHRED] <= self.variant_filter.min_cadd)
        return rows.assign(
            ref_is_minor=counted["ref_is_minor"], present=counted["MAF"] > 0, qualifies=qualifies
        )


@lru_cache(maxsize=1)
def _log_once(_: GeneSource, message: str) -> None:
    """Log a message only once, although a job reads from one source many times."""
    log.info(message)
