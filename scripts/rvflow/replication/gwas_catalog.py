"""The NHGRI-EBI GWAS Catalog's file of all associations, with ontology annotations."""

import math
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from rvflow.formats.tables.reader import Table, as_text
from rvflow.runtime.errors import InputError

TERMS, P, MAPPED = "MAPPED_TRAIT_URI", "PVALUE_MLOG", "MAPPED_GENE"
FLANKS = ["UPSTREAM_GENE_ID", "DOWNSTREAM_GENE_ID"]
OPTIONAL = ["SNP_GENE_IDS", *FLANKS, "REPORTED GENE(S)", "SNPS", "PUBMEDID"]
# How an association is tied to a gene, with the closest tie first.
EVIDENCE = ["in the gene", "next to the gene", "reported for the gene"]


class Catalog:
    """The catalog's file. Opening it checks that it has the columns that are needed."""

    def __init__(self, path: Path) -> None:
        # Titles of papers hold stray quotation marks.
        self._table = table = Table(path, [MAPPED], tabs_are_unquoted=True)
        self._columns = {
            n: column for n in [TERMS, P, MAPPED, *OPTIONAL] if (column := table.find(n))
        }
        if absent := [name for name in (TERMS, P, MAPPED) if name not in self._columns]:
            raise InputError(
                f"{path} has no column {absent[0]}. Download the catalog's file of all "
                "associations with ontology annotations, and unzip it."
            )

    def genes_by_term(self, terms: Collection[str], max_p: float) -> tuple[pd.DataFrame, set[str]]:
        """Return the associations of the ontology `terms`, and the terms that the catalog uses.

        The table has a row for each association with p up to `max_p`, term and gene. `line`
        identifies the association, `gene` is an ID or a symbol, and `evidence` indexes EVIDENCE.
        """
        raw = self._table.read(list(self._columns.values()))
        rows = pd.DataFrame(
            {name: as_text(raw[column]).str.strip('"') for name, column in self._columns.items()}
        )
        term = rows[TERMS].str.split(",").explode().str.strip().str.replace(".*/", "", regex=True)
        term = term.str.upper().map({name.upper(): name for name in terms}).dropna()
        rows = (
            rows.loc[term.index].reindex(columns=[P, MAPPED, *OPTIONAL], fill_value="").fillna("")
        )
        rows = rows.assign(term=term.to_numpy(), neg_log10_p=self._table.numbers(rows[P]))
        rows = rows[rows["neg_log10_p"] >= -math.log10(max_p) - 1e-9]  # the logarithms are rounded
        rows = rows.rename_axis("line").reset_index()
        # Commas separate overlapping genes, and semicolons or an x the SNPs of a haplotype or pair.
        named = [_parts(rows[name]) for name in ("SNP_GENE_IDS", MAPPED, "REPORTED GENE(S)")]
        is_between = named[1].str.contains(" - ")
        flanking = named[1][is_between].str.split(" - ").explode()
        flanking = pd.concat([flanking, *(_parts(rows[name]) for name in FLANKS)])
        by_evidence = [pd.concat([named[0], named[1][~is_between]]), flanking, named[2]]
        genes = pd.concat(
            pd.DataFrame({"gene": names.astype("str").str.strip(), "evidence": rank})
            for rank, names in enumerate(by_evidence)
        )
        kept = rows[["line", "term", "neg_log10_p", "SNPS", "PUBMEDID"]]
        return genes.join(kept).reset_index(drop=True), set(term)


def _parts(cells: pd.Series) -> pd.Series:
    return cells.str.split(r"[,;]| x ", regex=True).explode().astype("str")
