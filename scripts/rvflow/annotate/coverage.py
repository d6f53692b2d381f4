"""Counts the rows that each source gave a value, and refuses a source that matches almost none."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from rvflow.annotate.line_counts import (
    ANY_CAUSE,
    GENE_CAUSE,
    NO_VARIANT,
    OTHER_GENE,
    USED,
    LineCounts,
)
from rvflow.formats.columns import (
    ALPHAMISSENSE,
    CONDEL,
    CONSEQUENCES,
    EXTERNAL_MAF,
    MISSENSE,
    POLYPHEN,
    PRIMATEAI,
    SIFT,
    VARIANT_KEY,
)
from rvflow.formats.tables.result_tables import write_table
from rvflow.runtime.errors import InputError, Problems, listing
from rvflow.runtime.left_out import leave_out

log = logging.getLogger(__name__)
# Chance alone matches this fraction when the genome build is wrong. A user's table may be sparse.
LEAST_MATCHED, LEAST_MATCHED_BY_TABLE = 0.01, 0.001
EXPECTED_FRACTION = 0.5
FEWEST_ON_A_CONTIG = 50
MOST_OF_OTHER_GENES = 10  # times the lines that are used
OF_MISSENSE = (SIFT, POLYPHEN, CONDEL, PRIMATEAI, ALPHAMISSENSE)
PRINTED_UNASKED = (SIFT, POLYPHEN, EXTERNAL_MAF)


class Coverage:
    """The counts of one source, which are added contig by contig.

    A user's own source may be sparse, so less is expected of it. `asked` are the columns of VEP
    that the config names.
    """

    def __init__(self, source: str, is_users_own: bool, asked: Collection[str] = ()) -> None:
        self._asked, self._fields = asked, dict[str, list[pd.DataFrame]]()
        self.source, self._is_users_own = source, is_users_own
        self._columns: list[str] = []
        self._genes: list[pd.DataFrame] = []
        self._listed = Counter[str]()
        self.lines: LineCounts | None = None  # known only of a user's own file

    def add(self, rows: pd.DataFrame, values: pd.DataFrame, applies: pd.Series | bool) -> None:
        """Count, by gene, the rows that the source `applies` to and those that have any value."""
        self._columns = list(values)
        counted = rows[["chrom", "gene_id"]].assign(
            eligible=applies, matched=values.notna().any(axis=1)
        )
        self._genes.append(counted.groupby(["chrom", "gene_id"], sort=False).sum())

    def add_listed(self, rows: pd.DataFrame, values: pd.DataFrame, n_lines: pd.Series) -> None:
        """Count the variants that a score file lists. It has `n_lines` for each row's variant."""
        listed = rows[VARIANT_KEY].assign(lines=n_lines, has_value=values.notna().any(axis=1))
        variants = listed.dropna(subset="lines").groupby(VARIANT_KEY, sort=False).max()
        self._listed.update(
            lines=variants["lines"].astype(float).sum(),
            with_value=int(variants["has_value"].sum()),
            without_value=int((~variants["has_value"]).sum()),
        )

    def set_total_lines(self, n_lines: int) -> None:
        """Record how many lines the source's files have, once `add_listed` has had all contigs."""
        n_used = round(self._listed["lines"])
        self.lines = LineCounts(Counter({USED: n_used, NO_VARIANT: n_lines - n_used}))

    def add_vep_fields(self, rows: pd.DataFrame, values: pd.DataFrame) -> None:
        """Count each of VEP's scores apart, since a record has consequences even without any."""
        for name in values.columns.difference(CONSEQUENCES, sort=False):
            applies = values[MISSENSE] > 0 if name in OF_MISSENSE else values[MISSENSE].notna()
            counted = rows[["chrom"]].assign(
                eligible=applies, matched=applies & values[name].notna()
            )
            self._fields.setdefault(name, []).append(counted.groupby("chrom", sort=False).sum())

    def summary(self, later: Sequence["Coverage"] = ()) -> dict[str, object]:
        """Return the source's row of the coverage table, and log its warnings.

        Raise an InputError if it matches almost nothing. A field of VEP is not judged if one of the
        `later` sources replaces it.
        """
        genes = pd.concat(self._genes).query("eligible > 0")
        matched, eligible = int(genes["matched"].sum()), int(genes["eligible"].sum())
        found = f"{self.source} matches {matched:,} of {eligible:,} variants that it applies to"
        if eligible and (cause := self._cause_of_mismatch(matched / eligible)):
            raise InputError(f"{found}. {cause}")
        log.info(found)
        if self.lines:
            self.lines.enter(self.source)
        why = "it lists them without a usable value for their gene"
        leave_out(self.source, "variant", self._listed["without_value"], why)
        replaced = {name for other in later for name in other._columns} - {EXTERNAL_MAF}
        warnings = [self._warning(genes), *self._check_fields(replaced)]
        if warning := " ".join(filter(None, warnings)):
            log.warning(warning)
        return {
            "source": self.source,
            "matched": matched,
            "eligible": eligible,
            "genes": len(genes),
            "genes_without_value": int((genes["matched"] == 0).sum()),
            "columns": ", ".join(self._columns),
            "warning": warning,
        }

    def _cause_of_mismatch(self, fraction_matched: float) -> str | None:
        """Give the likely cause if the source matches almost nothing.

        A genome-wide file matches most variants with few of its lines, and a curated list few
        variants with many of its lines. Only a wrong file does neither.
        """
        lines, listed = self.lines, self._listed
        if lines and lines.fates[OTHER_GENE] > MOST_OF_OTHER_GENES * lines.fates[USED]:
            return GENE_CAUSE
        if fraction_matched > (LEAST_MATCHED_BY_TABLE if self._is_users_own else LEAST_MATCHED):
            return None
        if listed["without_value"] > MOST_OF_OTHER_GENES * listed["with_value"]:
            return GENE_CAUSE
        if lines is None:
            return ANY_CAUSE
        if not lines.are_used_beyond_chance:
            return lines.likely_cause()
        return None if fraction_matched else "Its lines that match have no value. Fill them in."

    def _check_fields(self, replaced: Collection[str]) -> list[str]:
        """Refuse fields of VEP that are almost empty, and return warnings about lesser gaps."""
        empty, warnings = [], []
        for name in (name for name in self._fields if name not in replaced):
            contigs = pd.concat(self._fields[name])
            matched, eligible = contigs["matched"].sum(), contigs["eligible"].sum()
            bare = contigs.query(f"matched == 0 and eligible >= {FEWEST_ON_A_CONTIG}").index
            least = LEAST_MATCHED_BY_TABLE if name in self._asked else LEAST_MATCHED
            if eligible and matched <= least * eligible:
                found = f"{name} for {matched:,} of {eligible:,} variants that it applies to"
                if name in PRINTED_UNASKED and name not in self._asked:
                    warnings.append(f"{self.source} has {found}. Does VEP's cache hold it?")
                else:
                    empty.append(found)
            elif len(bare):
                warnings.append(f"{self.source} has no {name} on contig {listing(bare)}.")
        if empty:
            raise InputError(
                f"{self.source} has {', and '.join(empty)}. Run VEP with plugin files and a cache "
                "of the same genome build, leave the field out, or give the score its own source."
            )
        return warnings

    def _warning(self, genes: pd.DataFrame) -> str:
        contigs = genes.groupby("chrom", sort=False).sum()
        bare = contigs.query(f"matched == 0 and eligible >= {FEWEST_ON_A_CONTIG}").index
        if len(bare):
            return f"{self.source} has no value on contig {listing(bare)}. Is a file missing?"
        matched, eligible = genes["matched"].sum(), genes["eligible"].sum()
        # Most of a large cohort's variants are in no other cohort.
        is_sparse = self._is_users_own or self._columns == [EXTERNAL_MAF]
        if not is_sparse and matched < EXPECTED_FRACTION * eligible:
            return f"{self.source} has a value for only {matched / eligible:.0%} of the variants that it applies to."
        return ""


def write_coverage(path: Path, built_in: Coverage, others: Sequence[Coverage]) -> None:
    """Write a row for each source, or raise one error for all that match almost nothing."""
    problems, rows = Problems(), []
    for number, coverage in enumerate([built_in, *others]):
        with problems.collect():
            rows.append(coverage.summary(others[number:]))
    problems.raise_any()
    write_table(path, pd.DataFrame(rows))
