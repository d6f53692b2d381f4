"""From the outcomes of all jobs to one p-value per gene, and the two result tables."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.formats.result_tables import format_p, write_table
from rvflow.store.frames import load_frame, save_frame

log = logging.getLogger(__name__)
KEY = ["trait", "gene_id", "method"]
TEST_COLUMNS = [
    *["trait", "gene_id", "gene_name", "chrom", "pos", "method", "mask", "test"],
    *["n", "n_variants", "n_carriers", "beta", "se", "p", "neg_log10_p"],
]
GENE_COLUMNS = [
    *["trait", "gene_id", "gene_name", "method"],
    *["p", "neg_log10_p", "p_adjusted", "significant", "note"],
]


def load_outcomes(paths: Sequence[Path]) -> pd.DataFrame:
    return pd.concat([load_frame(path, "test table") for path in paths], ignore_index=True)


def gene_results(
    outcomes: pd.DataFrame,
    genes: pd.DataFrame,
    traits: Sequence[str],
    methods: Sequence[str],
    alpha: float,
) -> pd.DataFrame:
    """Bonferroni over a gene's tests, and then over the genes tested for that trait and method."""
    by_gene = outcomes.groupby(KEY)["log_p"]
    log_p = (by_gene.min() + np.log(by_gene.count().clip(lower=1))).clip(upper=0)
    untested = outcomes[outcomes["note"] != ""].drop_duplicates([*KEY, "mask"])
    reasons = untested["mask"] + ": " + untested["note"] + "; "
    notes = reasons.groupby([untested[name] for name in KEY]).sum().str.removesuffix("; ")
    rows = pd.MultiIndex.from_product([traits, genes["gene_id"], methods], names=KEY)
    results = pd.DataFrame({"log_p": log_p.reindex(rows), "note": notes.reindex(rows)})
    results = results.reset_index().merge(genes, on="gene_id", how="left")
    n_tested = results.groupby(["trait", "method"])["log_p"].transform("count")
    results["log_p_adjusted"] = (results["log_p"] + np.log(n_tested.clip(lower=1))).clip(upper=0)
    results["significant"] = results["log_p_adjusted"] < math.log(alpha)
    unreached = np.where(
        results["n_variants"] > 0, "no qualifying variant", "no variant in the gene"
    )
    fallback = pd.Series(np.where(results["log_p"].isna(), unreached, ""), dtype="str")
    return results.assign(note=results["note"].astype("str").fillna(fallback))


def with_printed_p(table: pd.DataFrame) -> pd.DataFrame:
    printed = {
        name: table[f"log_{name}"].map(format_p)
        for name in ("p", "p_adjusted")
        if f"log_{name}" in table
    }
    return table.assign(**printed, neg_log10_p=table["log_p"].abs() / math.log(10))


def write_results(
    outcome_paths: Sequence[Path],
    gene_table: Path,
    traits: Sequence[str],
    methods: Sequence[str],
    alpha: float,
    tests_tsv: Path,
    genes_tsv: Path,
    exact_copy: Path,
) -> None:
    """`exact_copy` holds the gene results for later stages, untouched by printing."""
    outcomes = load_outcomes(outcome_paths)
    genes = load_frame(gene_table, "gene table")
    results = gene_results(outcomes, genes, traits, methods, alpha)
    # Joining onto the gene results gives the tests one order, however the work was split.
    places = results[[*KEY, "gene_name", "chrom", "pos"]]
    tests = places.merge(outcomes.dropna(subset="log_p"), on=KEY)
    write_table(tests_tsv, with_printed_p(tests)[TEST_COLUMNS])
    write_table(genes_tsv, with_printed_p(results)[GENE_COLUMNS])
    save_frame(exact_copy, "gene results", results)
    for method, own in results.groupby("method", sort=False):
        tested, found = own["log_p"].count(), own["significant"].sum()
        (log.info if tested else log.warning)(
            f"{method}: {found:,} discoveries among {tested:,} tested gene-trait pairs"
        )
