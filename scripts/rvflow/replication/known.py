"""Marking which hits the GWAS Catalog already knows."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.formats.columns import PAIR
from rvflow.replication.gene_lists import find_genes
from rvflow.replication.gwas_catalog import EVIDENCE, Catalog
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
    """Return a row for each hit, with its `status`: known, new or not looked up.

    `table` is the catalog's file, and `traits` gives each trait's ontology terms. A known hit comes
    with the strongest of the associations that are tied most closely to its gene.
    """
    terms = pd.Series(traits, name="term").explode().rename_axis("trait").reset_index()
    associations, used = Catalog(Path(table)).genes_by_term(set(terms["term"]), max_p)
    if unused := [term for term in terms["term"].unique() if term not in used]:
        if not used:
            raise InputError(
                f"{table} has none of the terms {listing(unused)}. Look up your traits' terms in its column MAPPED_TRAIT_URI."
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
