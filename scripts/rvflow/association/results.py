"""From the outcomes of all jobs to one p-value per gene, and the result tables."""

import logging
import math
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri_exp

from rvflow.association.outcomes import COUNTS, FOLLOW_UP, TOO_LIKE, load_outcomes
from rvflow.formats.tables.result_tables import (
    ROWS_PER_WRITE,
    as_lines,
    format_p,
    write_lines,
    write_table,
)
from rvflow.runtime.progress import progress
from rvflow.stats.tails import LOG_2, chi2_of_log_tail
from rvflow.store.frames import load_frame, save_frame

log = logging.getLogger(__name__)
KEY = ["trait", "gene_id", "method"]
KIND_OF_TEST = ["trait", "method", "mask", "test"]
TEST_COLUMNS = [
    *["trait", "gene_id", "gene_name", "chrom", "pos", "method", "mask", "test"],
    *["n", "n_variants", "n_carriers", "beta", "se", "p", "neg_log10_p", "role"],
]
WITHHELD_COLUMNS = [*TEST_COLUMNS, "note"]
GENE_COLUMNS = [
    *["trait", "gene_id", "gene_name", "method"],
    *["p", "neg_log10_p", "p_adjusted", "significant", "note"],
]


def without_few_carriers(outcomes: pd.DataFrame, min_carriers: int) -> pd.DataFrame:
    """Put a note in place of the results of each mask that has a test of too few carriers.

    Even the p-value must go: that of one carrier says how extreme they are, or that they are a
    case. With `min_carriers` at 1, no test is withheld for being too like another either.
    """
    if min_carriers <= 1:
        return outcomes.assign(note=outcomes["note"].replace(TOO_LIKE, ""))
    few = outcomes["n_carriers"].between(1, min_carriers - 1)
    if not few.any():
        return outcomes
    few = few.groupby([outcomes[name] for name in [*KEY, "mask"]]).transform("any")
    blanks = {
        **dict.fromkeys(["log_p", "beta", "se"], math.nan),
        **dict.fromkeys(["n_variants", "n_carriers"], 0),
        "note": f"under {min_carriers} carriers",
    }
    return outcomes.assign(
        **{name: outcomes[name].mask(few, blank) for name, blank in blanks.items()}
    )


def combine_tests(outcomes: pd.DataFrame) -> pd.DataFrame:
    """Return each gene's `log_p`, `note` and `n_tests`, indexed by trait, gene and method.

    The p-value is Bonferroni's over the tests that count. The note says why any was not run.
    """
    outcomes = outcomes[outcomes["role"] == COUNTS]
    by_gene = outcomes.groupby(KEY)["log_p"]
    n_tests = by_gene.count()
    log_p = (by_gene.min() + np.log(n_tests.clip(lower=1))).clip(upper=0)
    untested = outcomes[outcomes["note"] != ""].drop_duplicates([*KEY, "mask"])
    reasons = untested["mask"] + ": " + untested["note"] + "; "
    notes = reasons.groupby([untested[name] for name in KEY]).sum().str.removesuffix("; ")
    notes = notes.reindex(log_p.index).astype("str")
    return pd.DataFrame({"log_p": log_p, "note": notes, "n_tests": n_tests})


def gene_results(
    combined: pd.DataFrame,
    genes: pd.DataFrame,
    traits: Sequence[str],
    methods: Sequence[str],
    alpha: float,
    correction: str = "bonferroni",
) -> pd.DataFrame:
    """Return a row for every trait, gene and method, corrected for multiple testing.

    `combined` comes from `combine_tests`. A gene without a p-value gets a note that says why.
    """
    rows = pd.MultiIndex.from_product([traits, genes["gene_id"], methods], names=KEY)
    results = combined.reindex(rows).reset_index().merge(genes, on="gene_id", how="left")
    family = [results["trait"], results["method"]]
    n = results["log_p"].groupby(family).transform("count")
    if correction == "all_genes":
        n[:] = len(genes)
    elif correction == "all_tests":  # a gene's p-value allows for its own tests already
        n_tests = results["n_tests"].fillna(0)
        n = n_tests.groupby(results["method"]).transform("sum") / n_tests.clip(lower=1)
    log_n = np.log(n.clip(lower=1))
    adjusted = results["log_p"] + log_n
    if correction == "fdr":
        adjusted -= np.log(results["log_p"].groupby(family).rank(method="max"))
        worst_first = results["log_p"].sort_values(ascending=False).index
        adjusted = adjusted[worst_first].groupby(family).cummin()
    results["log_p_adjusted"] = adjusted.clip(upper=0)
    results["significant"] = results["log_p_adjusted"] < math.log(alpha)
    results["log_threshold"] = math.log(alpha) - log_n
    if correction == "fdr":
        n_found = results["significant"].groupby(family).transform("sum")
        results["log_threshold"] += np.log(n_found.clip(lower=1))
    unreached = np.where(
        results["n_variants"] > 0, "no qualifying variant", "no variant in the gene"
    )
    if len(combined):
        has_tests = results["trait"].isin(combined.index.unique(0))
        unreached = np.where(has_tests, unreached, "the trait was not analysed: see the warnings")
    fallback = pd.Series(np.where(results["log_p"].isna(), unreached, ""), dtype="str")
    return results.assign(note=results["note"].astype("str").fillna(fallback))


def combine_files(outcome_paths: Sequence[Path], min_carriers: int = 1) -> pd.DataFrame:
    """Apply `combine_tests` to files of outcomes, reading one at a time."""

    def combined(path: Path) -> pd.DataFrame:
        return combine_tests(without_few_carriers(load_outcomes([path]), min_carriers))

    return pd.concat(map(combined, outcome_paths))


def lambda_gc(log_p: np.ndarray | pd.Series) -> float:
    """Return the genomic inflation factor: the median chi-square over that expected by chance."""
    return float(np.median(ndtri_exp(log_p - LOG_2) ** 2)) / chi2_of_log_tail(-LOG_2)


def with_printed_p(table: pd.DataFrame) -> pd.DataFrame:
    """Add `neg_log10_p`, and each column of log p-values as text that cannot round to 0."""
    printed = {
        name.removeprefix("log_"): table[name].map(format_p)
        for name in table
        if name.startswith("log_p")
    }
    return table.assign(**printed, neg_log10_p=table["log_p"].abs() / math.log(10))


def write_tests(
    outcome_paths: Sequence[Path],
    gene_table: Path,
    tests_tsv: Path,
    inflation_tsv: Path,
    withheld_tsv: Path,
    min_carriers: int,
) -> None:
    """Write the tests that can be shared, their inflation, and the other tests.

    Each file holds neighbouring genes, so the order is the same however the work was split.
    """
    places = load_frame(gene_table, "gene table")[["gene_id", "gene_name", "chrom", "pos"]]
    log_p, withheld = defaultdict(list), list[bytes]()

    def lines_of(outcomes: pd.DataFrame, columns: list[str]) -> bytes:
        return b"".join(as_lines(with_printed_p(places.merge(outcomes, on="gene_id"))[columns]))

    def of_file(path: Path) -> tuple[bytes, bytes, dict[Any, np.ndarray]]:
        whole = load_outcomes([path])
        outcomes = without_few_carriers(whole, min_carriers)
        counted = outcomes["log_p"].notna()
        is_shared = counted & (outcomes["note"] != TOO_LIKE)
        others = whole.assign(note=outcomes["note"])[whole["log_p"].notna() & ~is_shared]
        # The weaker of two like tests is withheld, so without those the rest would look inflated.
        kinds = outcomes[counted & (outcomes["role"] != FOLLOW_UP)].groupby(KIND_OF_TEST)["log_p"]
        return (
            lines_of(outcomes[is_shared], TEST_COLUMNS),
            lines_of(others, WITHHELD_COLUMNS),
            {kind: values.to_numpy() for kind, values in kinds},
        )

    def lines() -> Iterator[bytes]:
        files = map(of_file, outcome_paths)
        for shared, others, by_kind in progress(files, "files", len(outcome_paths)):
            for kind, values in by_kind.items():
                log_p[kind].append(values)
            withheld.append(zlib.compress(others, 1))
            yield shared

    write_lines(tests_tsv, TEST_COLUMNS, lines())
    write_lines(withheld_tsv, WITHHELD_COLUMNS, map(zlib.decompress, withheld))
    whole = {kind: np.concatenate(parts) for kind, parts in sorted(log_p.items())}
    rows = [(*kind, len(values), lambda_gc(values)) for kind, values in whole.items()]
    write_table(inflation_tsv, pd.DataFrame(rows, columns=[*KIND_OF_TEST, "n_genes", "lambda_gc"]))


def write_gene_results(results: pd.DataFrame, genes_tsv: Path, exact_copy: Path) -> None:
    """Write genes.tsv, and an unrounded copy for later stages."""

    def lines_from(start: int) -> bytes:
        rows = results.iloc[start : start + ROWS_PER_WRITE]
        return b"".join(as_lines(with_printed_p(rows)[GENE_COLUMNS]))

    starts = range(0, len(results), ROWS_PER_WRITE)
    write_lines(genes_tsv, GENE_COLUMNS, map(lines_from, starts))
    save_frame(exact_copy, "gene results", results)
    for method, rows in results.groupby("method", sort=False):
        tested, found = rows["log_p"].count(), rows["significant"].sum()
        (log.info if tested else log.warning)(
            f"{method}: {found:,} discoveries among {tested:,} tested gene-trait pairs"
        )


def load_hits(exact_copy: Path) -> pd.DataFrame:
    """Read the significant rows of the unrounded gene results."""
    return load_frame(exact_copy, "gene results", filters=[("significant", "==", True)])
