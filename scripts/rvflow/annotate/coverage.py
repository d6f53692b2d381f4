"""How many of the rows that each source could annotate it did."""

import logging
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from rvflow.errors import InputError, Problems, listing
from rvflow.files import atomic

log = logging.getLogger(__name__)
# Chance alone matches this share when the genome build is wrong. A user's table may be sparse.
LEAST_MATCHED, LEAST_MATCHED_BY_TABLE = 0.01, 0.001
FEWEST_ON_A_CONTIG = 50


class Coverage:
    def __init__(self, source: str, is_users_own: bool) -> None:
        self.source, self._least = source, LEAST_MATCHED_BY_TABLE if is_users_own else LEAST_MATCHED
        self._columns: list[str] = []
        self._genes: list[pd.DataFrame] = []

    def add(self, rows: pd.DataFrame, values: pd.DataFrame, applies: pd.Series | bool) -> None:
        self._columns = list(values)
        counted = rows[["chrom", "gene_id"]].assign(
            eligible=applies, matched=values.notna().any(axis=1)
        )
        self._genes.append(counted.groupby(["chrom", "gene_id"], sort=False).sum())

    def summary(self) -> dict[str, object]:
        genes = pd.concat(self._genes).query("eligible > 0")
        matched, eligible = int(genes["matched"].sum()), int(genes["eligible"].sum())
        found = f"{self.source} matches {matched:,} of {eligible:,} variants that it applies to"
        if eligible and matched <= self._least * eligible:
            raise InputError(
                f"{found}. Check that it uses the same genome build and contig names, 1-based "
                "positions, left-aligned alleles and, if it names genes, the gene model's IDs."
            )
        log.info(found)
        contigs = genes.groupby("chrom", sort=False).sum()
        bare = contigs.index[
            (contigs["matched"] == 0) & (contigs["eligible"] >= FEWEST_ON_A_CONTIG)
        ]
        if len(bare):
            log.warning(f"{self.source} has no value on contig {listing(bare)}. Is a file missing?")
        return {
            "source": self.source,
            "matched": matched,
            "eligible": eligible,
            "genes": len(genes),
            "genes_without_value": int((genes["matched"] == 0).sum()),
            "contigs_without_value": " ".join(bare),
            "columns": ", ".join(self._columns),
        }


def write_coverage(path: Path, built_in: Coverage, others: Sequence[Coverage]) -> None:
    """Raise one error for all sources that match almost nothing."""
    problems, rows = Problems(), []
    for coverage in [built_in, *others]:
        with problems.collect():
            rows.append(coverage.summary())
    problems.raise_any()
    with atomic(path) as draft:
        pd.DataFrame(rows).to_csv(draft, sep="\t", index=False)
