"""Which hits the GWAS Catalog knows, and whether hit genes gather in a list."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from rvflow.formats.tables.result_tables import format_p
from rvflow.replication.gene_lists import find_genes, read_gene_list
from rvflow.replication.gwas_catalog import EVIDENCE, Catalog
from rvflow.replication.replicated import PAIR, known_genes
from rvflow.runtime.errors import InputError, listing
from rvflow.runtime.left_out import leave_out

KNOWN, NEW, NOT_LOOKED_UP = "known", "new", "not looked up"


def mark_known(
    hits: pd.DataFrame,
    genes: pd.DataFrame,
    notes: list[str],
    table: str,
    traits: Mapping[str, Sequence[str]],
    max_p: float,
) -> pd.DataFrame:
    """Each hit, with the association that is tied to its gene most closely, and then the best."""
    terms = pd.Series(traits, name="term").explode().rename_axis("trait").reset_index()
    associations, used = Catalog(Path(table)).genes_by_term(set(terms["term"]), max_p)
    if unused := [term for term in terms["term"].unique() if term not in used]:
        if not used:
            raise InputError(
                f"{table} has none of the terms {listing(unused)}. Look them up in it."
            )
        notes.append(
            f"The GWAS Catalog has no association for {listing(unused)}. Check whether it has "
            "replaced the term."
        )
    found = find_genes(associations[["gene"]], genes)
    if found.empty and len(associations):
        raise InputError(
            f"{table} names no gene of the gene model for these traits. Use a gene model with "
            "Ensembl's IDs or HGNC's symbols."
        )
    n_unknown = associations["line"].nunique() - associations.loc[found.index, "line"].nunique()
    leave_out(table, "line", n_unknown, "they name no protein-coding gene of the gene model")
    ties = associations.join(found, how="inner").merge(terms.astype("str"))
    ties = ties.sort_values(["evidence", "neg_log10_p", "line"], ascending=[True, False, True])
    best = ties.assign(
        n_associations=ties.groupby(PAIR)["line"].transform("nunique"),
        evidence=np.array(EVIDENCE)[ties["evidence"].to_numpy(int)],
    ).drop_duplicates(PAIR)
    names = {"SNPS": "snp", "PUBMEDID": "pubmed_id", "neg_log10_p": "catalog_neg_log10_p"}
    marked = hits[[*PAIR, "gene_name"]].merge(best.rename(columns=names), how="left", on=PAIR)
    # A term that the catalog never uses would make every hit look new.
    looked_up = marked["trait"].isin(terms.loc[terms["term"].isin(used), "trait"])
    status = np.select([marked["line"].notna(), looked_up], [KNOWN, NEW], NOT_LOOKED_UP)
    texts = dict.fromkeys(["evidence", "term", "snp", "pubmed_id"], "")
    return marked.assign(status=status).fillna(texts | {"n_associations": 0})


def enrichment_in_list(
    name: str, path: Path, results: pd.DataFrame, genes: pd.DataFrame, notes: list[str]
) -> Iterator[dict[str, Any]]:
    """Fisher's one-sided test among the genes that each method tested. A gene counts once."""
    given = read_gene_list(path)
    _check_one_gene_a_row(path, given, genes)
    listed = known_genes(f"The gene list {path.name}", path, given, genes, notes)
    for method, own in results.dropna(subset="log_p").groupby("method", sort=False):
        is_hit = own.groupby("gene_id")["significant"].any()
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
    """Further columns are taken as other names of the same gene, so further genes would be lost."""
    first, last = (find_genes(given.iloc[:, [n]], genes) for n in (0, -1))
    both = first.to_frame("first").join(last.rename("last"), how="inner")
    agrees = (both["first"] == both["last"]).groupby(level=0).any()
    if (~agrees).sum() > first.index.nunique() / 2:
        raise InputError(
            f"{path} has several genes on a line, such as {listing(given.loc[agrees.idxmin()])}. "
            "Give each its own line."
        )
