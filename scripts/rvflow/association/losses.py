"""The people, variants, genes and traits that one phenotype set leaves out, for the account."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from rvflow.association.engine import Method
from rvflow.formats.columns import CADD_PHRED, STORE_ROW
from rvflow.phenotypes.cohort import Cohort
from rvflow.runtime.left_out import GENOTYPES, leave_out
from rvflow.store.genotypes import Store
from rvflow.units.genes import GeneSource


def enter_people(cohort: Cohort) -> None:
    """Enter the store's people whom the set lacks, and then those whom each trait lacks."""
    for step, number in cohort.left_out.items():
        leave_out(GENOTYPES, "person", number, f"they are {step}")
    included = cohort.included
    for trait, values in zip(cohort.traits, cohort.values, strict=True):
        n_lacking = np.count_nonzero(np.isnan(values) & included)
        leave_out(f"trait '{trait}'", "person", n_lacking, "they have no usable value of the trait")


def enter_variants(source: GeneSource, genes: pd.DataFrame, methods: Sequence[Method] = ()) -> None:
    """Enter the variants that lie in genes and are tested in none.

    `methods` are given if they are all that the set runs, so that only their masks are tested.
    """
    max_maf, min_cadd = source.variant_filter.max_maf, source.variant_filter.min_cadd
    reasons = [
        "no one whom the set analyses carries them",
        f"their MAF is not below {max_maf:g} (variants.max_maf)",
        f"their {CADD_PHRED} is not above {min_cadd or 0:g} (variants.min_cadd)",
        "their frequency or their missing calls differ between ancestries (pruning)",
        "they belong to no mask of the set's methods",
    ]
    with Store(source.store) as store:
        furthest = np.full(store.n_variants, -1, np.int8)  # how many of the steps each passes
    columns = list(dict.fromkeys(name for method in methods for name in method.columns))
    for rows in source.rows(genes[genes["n_variants"] > 0], columns):
        has_low_cadd = min_cadd is not None and rows.get(CADD_PHRED, np.nan) <= min_cadd
        is_wanted = np.any([method.wants(rows) for method in methods] or True, axis=0)
        fails = ~rows["present"], rows["MAF"] >= max_maf, has_low_cadd, ~rows["qualifies"]
        steps = np.select(
            np.broadcast_arrays(*fails, ~is_wanted), range(len(reasons)), len(reasons)
        )
        np.maximum.at(furthest, rows[STORE_ROW].to_numpy(), steps.astype(np.int8))
    for step, reason in enumerate(reasons):
        leave_out(GENOTYPES, "variant", np.count_nonzero(furthest == step), reason)


def enter_untested(results: pd.DataFrame) -> None:
    """Enter the genes and traits that a method gave no p-value. `results` has a row for each."""
    for method, rows in results.groupby("method", sort=False):
        is_tested, source = rows["log_p"].notna(), f"method {method}"
        is_empty = rows["n_variants"] == 0
        n_empty = rows.loc[is_empty, "gene_id"].nunique()
        n_untested = rows["gene_id"].nunique() - rows.loc[is_tested, "gene_id"].nunique()
        n_idle = rows["trait"].nunique() - rows.loc[is_tested, "trait"].nunique()
        leave_out(source, "gene", n_empty, "no variant lies in them")
        leave_out(
            source, "gene", n_untested - n_empty, "no trait has a test of them (genes.tsv says why)"
        )
        leave_out(source, "trait", n_idle, "no gene has a test for them (genes.tsv says why)")
