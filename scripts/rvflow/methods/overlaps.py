"""Hits of one trait in genes that share variants, which may be a single association."""

import pandas as pd

from rvflow.columns import PAIR, VARIANT_KEY

GENE = ["gene_id", "gene_name"]
OTHER = [f"{name}_other" for name in GENE]


def overlapping_hits(variants: pd.DataFrame) -> pd.DataFrame:
    """From the tests of each hit's variants: a row for each hit, and other hit with some of them."""
    strength = variants.groupby(PAIR)["neg_log10_p"]
    own = variants[["trait", *GENE, *VARIANT_KEY]].assign(
        n_variants=strength.transform("size"),
        is_best=variants["neg_log10_p"] == strength.transform("max"),
    )
    pairs = own.merge(own, on=["trait", *VARIANT_KEY], suffixes=("", "_other"))
    pairs = pairs[pairs["gene_id"] != pairs["gene_id_other"]]
    return pairs.groupby(["trait", *GENE, *OTHER], as_index=False).agg(
        n_variants=("n_variants", "first"),
        n_shared=("n_variants", "size"),
        best_is_shared=("is_best", "any"),
    )
