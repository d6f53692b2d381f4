"""Computing gene impairment scores, each by the models of the fold that left the person out."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rvflow.deeprvat.folds import load_folds
from rvflow.deepset.ensemble import Ensemble
from rvflow.deepset.problem import Models
from rvflow.deepset.sets import variant_sets
from rvflow.store.genotypes import Store
from rvflow.store.records import load_record
from rvflow.store.scores import GeneScores
from rvflow.units.genes import Gene, GeneSource


def load_models(path: Path, original_scores: bool) -> Models:
    """Load trained models. For `original_scores`, MAF_MB is not clipped to its trained range."""
    models = load_record(path, "model", Models)
    if original_scores:
        models = replace(models, scaling=models.scaling.within("MAF_MB", -np.inf, np.inf))
    return models


def open_model(
    files: Any, variant_filter: Mapping[str, Any], original_scores: bool
) -> tuple[GeneSource, Ensemble]:
    """Return the genes' source and the ensemble that scores them, from a job's named inputs.

    For `original_scores`, the source gives the allele frequencies that the annotations list.
    """
    source = replace(GeneSource.of(files, variant_filter), listed_maf=original_scores)
    models = load_models(Path(files.model), original_scores)
    with Store(source.store) as store:
        folds = load_folds(Path(files.folds), store.samples, models.n_folds, models.tag)
    return source, Ensemble(models, folds, rescaled=not original_scores)


def genes_to_score(source: GeneSource, genes: pd.DataFrame, ensemble: Ensemble) -> Iterator[Gene]:
    """Yield the genes with the annotations that the ensemble takes as inputs."""
    return source.read(genes, ensemble.scaling.names, with_missing=False, with_absent=True)


def score_gene(gene: Gene, ensemble: Ensemble) -> GeneScores:
    """Return the score of each of the gene's carriers, and the weight of each variant carried."""
    carriers, offsets, variants, counts, n_variants, _ = gene.genotypes
    sets, sizes = variant_sets(offsets, variants, n_variants), np.diff(offsets)
    by_fold, folds = ensemble.score_sets(gene.annotations, sets), ensemble.fold_of_sample[carriers]
    weights = counts.astype(np.float32) * by_fold[np.repeat(folds, sizes), variants + 1]
    by_carrier = carriers, by_fold[folds, sets.of_carrier], sizes
    return GeneScores(
        gene.gene_id, gene.n_variants, ensemble.baseline, *by_carrier, variants, weights
    )


def score_genes(
    source: GeneSource, genes: pd.DataFrame, ensemble: Ensemble
) -> Iterator[GeneScores]:
    """Yield the scores of each gene in turn."""
    return (score_gene(gene, ensemble) for gene in genes_to_score(source, genes, ensemble))
