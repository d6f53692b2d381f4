"""Testing each hit again, with other variants among the covariates."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rvflow.association.disclosure import FEWEST_SHARED
from rvflow.association.engine import Method, run_method
from rvflow.association.outcomes import as_table
from rvflow.association.results import KEY, combine_tests, with_printed_p, without_few_carriers
from rvflow.association.score_tests import ANY_SCORE_METHOD, score_outcomes, scores_of_genes
from rvflow.formats.columns import PAIR, VARIANT_KEY
from rvflow.formats.tables.result_tables import read_table, write_table
from rvflow.hits.follow_up import is_among
from rvflow.phenotypes.cohort import Cohort, Nulls
from rvflow.runtime.progress import progress
from rvflow.stats.null import NullModel, UnfittableError, with_covariates
from rvflow.store.conditions import load_dosages
from rvflow.store.frames import load_frame

# Takes rows of the gene table and null models by trait, and returns a table of outcomes.
Retest = Callable[[pd.DataFrame, Mapping[str, NullModel]], pd.DataFrame]
MODEL = ["trait", "variants"]  # hits that agree on these share one null model
CONDITIONAL_P = ["p_conditional", "neg_log10_p_conditional"]
WITHHELD = "p withheld, as it would describe a few people"
COLUMNS = [
    *["trait", "gene_id", "gene_name", "method", "n", "p", "neg_log10_p", "p_conditional"],
    *["neg_log10_p_conditional", "significant_conditional", "variants", "note"],
]


def retest_by(method: Method) -> Retest:
    """Return the function that tests genes again by this method."""
    return lambda genes, nulls: method.finish(as_table(run_method(method, genes, nulls)))


def retest_scores(score_files: list[Path], hits: pd.DataFrame) -> dict[str, Retest]:
    """Return, for each method that tests learned scores, the function that tests hits again."""
    kept = scores_of_genes(score_files, hits)

    def retest(method: str, genes: pd.DataFrame, nulls: Mapping[str, NullModel]) -> pd.DataFrame:
        return as_table(score_outcomes([kept[name] for name in genes["gene_id"]], nulls, method))

    return {method: partial(retest, method) for method in ANY_SCORE_METHOD}


def write_conditional(
    path: Path,
    hits: pd.DataFrame,
    condition_table: Path,
    dosages: Path,
    cohort: Cohort,
    retests: Mapping[str, Retest],
    min_carriers: int,
) -> pd.DataFrame:
    """Test the hits, write the whole table, and return it for `write_shared_conditional`."""
    conditions = load_frame(condition_table, "condition table")
    notes = conditions.query("note != ''").groupby(PAIR)["note"].first()
    used = conditions.query("row >= 0").sort_values("row").groupby(PAIR)
    hits = hits.join(used["name"].agg(",".join).rename("variants"), on=PAIR)
    hits = hits.drop(columns="note").join(notes, on=PAIR)
    tests = [
        test
        for contig_hits, nulls in cohort.by_contig(hits.dropna(subset="variants"))
        for test in _conditional_tests(contig_hits, nulls, dosages, cohort, retests, min_carriers)
    ]
    after = pd.DataFrame(tests, columns=[*KEY, "n", "log_p_conditional", "why", "given_few"])
    results = hits.merge(after.astype(dict.fromkeys([*KEY, "why"], "str")), how="left", on=KEY)
    # A note says that the signal to condition on is unknown, so the hit is not shown to be independent.
    is_in_doubt = results["note"].notna()
    is_unchanged = results["variants"].isna() & ~is_in_doubt
    log_p = results["log_p_conditional"].astype(float).mask(is_unchanged, results["log_p"])
    sizes = {trait: null.n for trait, null in cohort.null_models().items()}
    why = results["why"].where(log_p.isna()).mask(is_unchanged, "no variant to condition on")
    remains = (log_p < results["log_threshold"]).astype("boolean")
    results = results.assign(
        n=results["n"].mask(is_unchanged, results["trait"].map(sizes)).astype("Int64"),
        log_p_conditional=log_p,
        neg_log10_p_conditional=log_p.abs() / math.log(10),
        significant_conditional=remains.mask(log_p.isna() | (remains & is_in_doubt)),
        note=results["note"].astype("str").fillna(why).fillna(""),
    )
    results = with_printed_p(results)
    write_table(path, results[COLUMNS])
    return results


def write_shared_conditional(
    path: Path, results: pd.DataFrame, condition_table: Path, listed: Path, all_variants: Path
) -> None:
    """Write the table without the p-values that would give away a withheld variant's effect.

    `listed` and `all_variants` are the shared and the whole table of the hits' variants.
    """
    site = [*PAIR, *VARIANT_KEY]
    variants, shared = (read_table(table, usecols=site) for table in (all_variants, listed))
    withheld = variants.loc[~is_among(variants, shared), [*PAIR, "pos"]]
    conditions = load_frame(condition_table, "condition table").query("row >= 0")
    # By position alone, since the other genotypes may spell the contig or the alleles otherwise.
    conditions["pos"] = [int(name.rsplit(":", 3)[1]) for name in conditions["name"]]
    tells = is_among(results, conditions.loc[is_among(conditions, withheld), PAIR])
    tells = (tells | results["given_few"].eq(True)) & results["log_p_conditional"].notna()
    blanks = {name: results[name].mask(tells) for name in CONDITIONAL_P}
    notes = (results["note"] + "; ").str.removeprefix("; ") + WITHHELD
    write_table(path, results.assign(**blanks, note=results["note"].mask(tells, notes))[COLUMNS])


def _conditional_tests(
    hits: pd.DataFrame,
    nulls: Nulls,
    dosages: Path,
    cohort: Cohort,
    retests: Mapping[str, Retest],
    min_carriers: int,
) -> Iterator[tuple[Any, ...]]:
    """Yield each hit's KEY, n, log p, note, and whether a condition has very few carriers."""
    for (trait, variants), model_hits in progress(hits.groupby(MODEL), "null models"):
        has_person, given = load_dosages(dosages, variants.split(","))
        values = np.where(has_person, cohort.values[cohort.traits.index(trait)], np.nan)
        given = given[~np.isnan(values)]
        called = ~np.isnan(given)
        means = np.nansum(given, axis=0, dtype=float) / np.maximum(called.sum(axis=0), 1)
        alleles = np.rint(given)
        n_carriers = np.minimum((alleles > 0).sum(axis=0), (alleles < 2).sum(axis=0))
        given_few = bool(((n_carriers > 0) & (n_carriers < FEWEST_SHARED)).any())
        try:
            null = with_covariates(nulls[trait], values, np.where(called, given, means))
        except UnfittableError as error:
            for key in model_hits[KEY].to_numpy():
                yield *key, None, math.nan, str(error), False
            continue
        for hit in (model_hits[n : n + 1] for n in range(len(model_hits))):
            if (retest := retests.get(hit["method"].iloc[0])) is None:
                why = "add burden_skat for a conditional test"
                yield *hit[KEY].iloc[0], None, math.nan, why, False
                continue
            combined = combine_tests(without_few_carriers(retest(hit, {trait: null}), min_carriers))
            yield *hit[KEY].iloc[0], null.n, *combined[["log_p", "note"]].iloc[0], given_few
