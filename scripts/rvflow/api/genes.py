"""Finding genes by ID or by name."""

from collections.abc import Iterable

import pandas as pd

from rvflow.errors import InputError, listing, suggestion

Names = str | Iterable[str]


def as_names(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


def find_genes(genes: pd.DataFrame, names: Names) -> pd.DataFrame:
    """Rows of the gene table, in its order. An ID needs no version."""
    names = as_names(names)
    keys = [
        genes["gene_id"],
        genes["gene_name"],
        genes["gene_id"].str.replace(r"\.\d+$", "", regex=True),
    ]
    indexes = [key.groupby(key.where(key.isin(names))).indices for key in keys]
    rows = set()
    for name in names:
        found = next((index[name] for index in indexes if name in index), None)
        if found is None:
            raise InputError(
                f"No gene is named '{name}'. {suggestion(str(name), genes['gene_name'])}"
            )
        if len(found) > 1:
            ids = listing(genes["gene_id"].iloc[found])
            raise InputError(f"Several genes are named '{name}'. Give one of their IDs: {ids}.")
        rows.add(found[0])
    return genes.iloc[sorted(rows)]
