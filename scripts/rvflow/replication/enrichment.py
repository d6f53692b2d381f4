"""Testing whether the hit genes gather in a list of genes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from scipy import stats

from rvflow.formats.tables.result_tables import format_p
from rvflow.replication.gene_lists import find_genes, find_genes_noting_unknown, read_gene_list
from rvflow.runtime.errors import InputError, listing


def enrichment_in_list(
    name: str, path: Path, results: pd.DataFrame, genes: pd.DataFrame, notes: list[str]
) -> Iterator[dict[str, Any]]:
    """Yield a row for each method, with Fisher's one-sided test for hits among the listed genes.

    The test is among the genes that the method tested. A gene counts once, however many traits it
    is a hit for.
    """
    given = read_gene_list(path)
    _check_one_gene_a_row(path, given, genes)
    listed = find_genes_noting_unknown(f"The gene list {path.name}", path, given, genes, notes)
    for method, method_rows in results.dropna(subset="log_p").groupby("method", sort=False):
        is_hit = method_rows.groupby("gene_id")["significant"].any()
        is_listed = is_hit.index.isin(listed)
        n, n_listed, n_hits = len(is_hit), is_listed.sum(), is_hit.sum()
        both = is_hit[is_listed].sum()
        table = [[both, n_hits - both], [n_listed - both, n - n_hits - n_listed + both]]
        yield {
            "gene_list": name,
            "method": method,
            "n_tested": n,
            "n_listed": n_listed,
            "n_hits": n_hits,
            "n_listed_hits": both,
            "odds_ratio": stats.contingency.odds_ratio(table, kind="sample").statistic,
            "p": format_p(stats.hypergeom.logsf(both - 1, n, n_listed, n_hits)),
        }


def _check_one_gene_a_row(path: Path, given: pd.DataFrame, genes: pd.DataFrame) -> None:
    """Refuse several genes on a line: later columns are read as other names of the first."""
    first, last = (find_genes(given.iloc[:, [n]], genes) for n in (0, -1))
    both = first.to_frame("first").join(last.rename("last"), how="inner")
    agrees = (both["first"] == both["last"]).groupby(level=0).any()
    if (~agrees).sum() > first.index.nunique() / 2:
        raise InputError(
            f"{path} has several genes on a line, such as {listing(given.loc[agrees.idxmin()])}. "
            "Give each its own line."
        )
