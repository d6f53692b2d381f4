"""Tests of the learned scores: DeepRVAT's test of the gene's score, and the omnibus."""

import math
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.association.outcomes import EXPLAINED, NO_CARRIER, PART, Outcome, as_table
from rvflow.config.methods import REGENIE_SCORES, SCORE_METHODS
from rvflow.phenotypes.cohort import Cohort, Nulls
from rvflow.runtime.progress import progress
from rvflow.stats.association import Association, SetTests, column_test, found
from rvflow.stats.cauchy import cauchy_log_p
from rvflow.stats.design import Design, select, single_column
from rvflow.stats.null import NullModel
from rvflow.stats.score import score
from rvflow.store.scores import GeneScores, load_scores

# DeepRVAT's test keeps most of the error rate, so that little is lost where it suffices.
OMNIBUS_WEIGHTS = {"score": 0.8, "kernel": 0.1, "rare_kernel": 0.1}
ANY_SCORE_METHOD = [*SCORE_METHODS, REGENIE_SCORES]
MOST_DRIVERS = 10
LEAST_WEIGHT = 0.05  # a variant that scores below it adds columns and no power


def scores_of_genes(score_files: Iterable[Path], genes: pd.DataFrame) -> dict[str, GeneScores]:
    """Read the scores of these genes, by their ID."""
    wanted = set(genes["gene_id"])
    return {s.gene_id: s for path in score_files for s in load_scores(path) if s.gene_id in wanted}


def variant_design(gene: GeneScores) -> Design:
    """Return a column for each variant: the allele count times its out-of-fold score."""
    offsets, n_columns = np.append(0, np.cumsum(gene.sizes)), int(gene.variants.max(initial=-1)) + 1
    samples, columns = gene.samples.astype(np.int64), gene.variants.astype(np.int64)
    return Design(samples, offsets, columns, gene.weights.astype(float), n_columns)


def kernel_of(gene: GeneScores) -> tuple[Design, np.ndarray]:
    """Return the omnibus's design, and its weights as 2 x variants.

    The first row leaves each variant weighted by its score alone, and the second favours the rarer.
    """
    design = variant_design(gene)
    design.values[np.abs(design.values) < LEAST_WEIGHT] = 0
    n_carriers = np.bincount(design.columns[design.values != 0], minlength=design.n_columns)
    used = n_carriers > 0
    return select(design, used), n_carriers[used] ** np.array([[0], [-0.25]])


def score_outcomes(
    scores: Iterable[GeneScores],
    nulls: Mapping[str, NullModel],
    method: str = "deeprvat",
    with_effect: bool = True,
) -> Iterator[Outcome]:
    """Test each gene's scores for each trait, by the method `deeprvat` or `omnibus`."""
    for gene in progress(scores, "genes"):
        column = single_column(gene.samples, gene.values)
        kernel = kernel_of(gene) if method == "omnibus" else None
        covariates = rows = None
        for trait, null in nulls.items():
            if null.covariates is not covariates:  # a set's traits share theirs
                covariates, rows = null.covariates, null.covariates.take(column.samples, axis=0)
            n_carriers = int(np.count_nonzero(null.analysed[column.samples]))
            label = trait, gene.gene_id, method, "rare"
            sizes = null.n, gene.n_variants, n_carriers
            result = column_test(null, column, rows, with_effect)
            parts = {} if kernel is None else _omnibus_parts(null, result, *kernel)
            if parts:
                log_p = np.array([part.log_p if part else math.nan for part in parts.values()])
                result = found(cauchy_log_p(log_p, np.array([*OMNIBUS_WEIGHTS.values()])))
            if result is None:
                why = EXPLAINED if gene.values.any() else "every carrier scores 0"
                yield Outcome(*label, "", note=why if n_carriers else NO_CARRIER)
                continue
            yield Outcome(*label, "omnibus" if parts else "score", *sizes, *result)
            yield from (
                Outcome(*label, name, *sizes, *part, role=PART)
                for name, part in parts.items()
                if part
            )


def score_table(
    scores: Iterable[GeneScores],
    genes: pd.DataFrame,
    cohort: Cohort,
    method: str = "deeprvat",
) -> pd.DataFrame:
    """Return the outcomes of these genes, each tested under the null models of its contig."""
    by_id = {gene.gene_id: gene for gene in scores}

    def table(some: pd.DataFrame, nulls: Nulls) -> pd.DataFrame:
        return as_table(score_outcomes([by_id[name] for name in some["gene_id"]], nulls, method))

    scored = genes[genes["gene_id"].isin(by_id)]
    return pd.concat((table(*group) for group in cohort.by_contig(scored)), ignore_index=True)


def driver_candidates(gene: GeneScores, null: NullModel, method: str) -> np.ndarray:
    """Find the variants whose loss would weaken the test most, if the variants' scores simply added up."""
    u, _, variances, _ = score(null, variant_design(gene), with_covariance=False)
    varies = np.flatnonzero(variances)
    left = (u.sum() - u) * np.sign(u.sum()) / np.sqrt(variances.sum() - variances + 1e-300)
    orders = [left[varies], *([-np.abs(u[varies])] if method == "omnibus" else [])]
    return varies[np.unique(np.argsort(orders, axis=1)[:, : MOST_DRIVERS // len(orders)])]


def _omnibus_parts(
    null: NullModel, of_score: Association | None, design: Design, weights: np.ndarray
) -> dict[str, Association | None]:
    kernels = map(found, SetTests(null, design).kernel(weights))
    return dict(zip(OMNIBUS_WEIGHTS, [of_score, *kernels], strict=True))
