"""Hits of one trait in genes that share variants, which may be a single association."""

import pandas as pd

from rvflow.association.disclosure import FEWEST_SHARED
from rvflow.formats.columns import PAIR, VARIANT_KEY

GENE = ["gene_id", "gene_name"]
OTHER = [f"{name}_other" for name in GENE]


def overlapping_hits(variants: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each hit and each other hit of its trait with which it shares variants.

    `variants` has the single-variant tests of every hit. `best_is_shared` says whether the first
    hit's strongest variant is among the shared ones.
    """
    is_shared = variants.duplicated(["trait", *VARIANT_KEY], keep=False)
    hit = [variants[name] for name in PAIR]
    # Whether the best variant lies among those of a few people would describe them.
    competes = variants["n_carriers"].groupby([*hit, is_shared]).transform("sum") >= FEWEST_SHARED
    strength = variants["neg_log10_p"].where(competes)
    rows = variants[["trait", *GENE, *VARIANT_KEY]].assign(
        n_variants=strength.groupby(hit).transform("size"),
        is_best=strength == strength.groupby(hit).transform("max"),
    )
    pairs = rows.merge(rows, on=["trait", *VARIANT_KEY], suffixes=("", "_other"))
    pairs = pairs[pairs["gene_id"] != pairs["gene_id_other"]]
    return pairs.groupby(["trait", *GENE, *OTHER], as_index=False).agg(
        n_variants=("n_variants", "first"),
        n_shared=("n_variants", "size"),
        best_is_shared=("is_best", "any"),
    )
