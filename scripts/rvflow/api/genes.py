"""Finding genes by ID or by name."""

from collections.abc import Iterable

import pandas as pd

from rvflow.formats.genomes.gene_ids import unversioned
from rvflow.runtime.errors import InputError, listing, suggestion

Names = str | Iterable[str]


def as_names(names: Names) -> list[str]:
    """Return one name or several as a list without repeats."""
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


def find_genes(genes: pd.DataFrame, names: Names) -> pd.DataFrame:
    """Return the gene table's rows for these IDs or names, in its order. An ID needs no version."""
    names = as_names(names)
    asked = pd.Series(names, dtype="str")
    # Each pair is a column of the genes, and the names in the same form.
    forms = [
        (genes["gene_id"], asked),
        (genes["gene_name"], asked),
        (unversioned(genes["gene_id"]), unversioned(asked)),
    ]
    matches = [
        map(key.groupby(key.where(key.isin(wanted))).indices.get, wanted) for key, wanted in forms
    ]
    rows = set()
    for name, *by_form in zip(names, *matches, strict=True):
        found = next((match for match in by_form if match is not None), None)
        if found is None:
            raise InputError(
                f"No gene is named '{name}'. {suggestion(str(name), genes['gene_name'])}"
            )
        if len(found) > 1:
            ids = listing(genes["gene_id"].iloc[found])
            raise InputError(f"Several genes are named '{name}'. Give one of their IDs: {ids}.")
        rows.add(found[0])
    return genes.iloc[sorted(rows)]
