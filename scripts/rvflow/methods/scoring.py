"""Gene impairment scores, each from the fold that left the person out."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.methods.genes import read_genes
from rvflow.methods.seed_genes import TrainingData
from rvflow.model.ensemble import Ensemble
from rvflow.model.problem import TrainedFold
from rvflow.model.sets import variant_sets
from rvflow.settings import VariantFilter
from rvflow.store.records import load_record
from rvflow.store.scores import GeneScores


def load_ensemble(models: Sequence[Path], training_data: Path) -> Ensemble:
    folds = [load_record(path, "model", TrainedFold) for path in models]
    return Ensemble(folds, load_record(training_data, "training data", TrainingData).fold_of_sample)


def score_genes(
    store: Path,
    annotations: Path,
    genes: pd.DataFrame,
    ensemble: Ensemble,
    variant_filter: VariantFilter,
) -> Iterator[GeneScores]:
    names = ensemble.scaling.names
    for gene in read_genes(store, annotations, genes, variant_filter, names, with_missing=False):
        carriers, offsets, variants, _, n_variants = gene.genotypes
        scores = ensemble.score(
            gene.annotations, carriers, variant_sets(offsets, variants, n_variants)
        )
        yield GeneScores(gene.gene_id, n_variants, carriers.astype(np.int32), scores)
