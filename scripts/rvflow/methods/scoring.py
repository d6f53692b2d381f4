"""Gene impairment scores, each from the fold that left the person out."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.methods.genes import GeneSource
from rvflow.methods.seed_genes import TrainingData
from rvflow.model.ensemble import Ensemble
from rvflow.model.problem import TrainedFold
from rvflow.model.sets import variant_sets
from rvflow.store.records import load_record
from rvflow.store.scores import GeneScores


def load_ensemble(models: Sequence[Path], training_data: Path) -> Ensemble:
    folds = [load_record(path, "model", TrainedFold) for path in models]
    return Ensemble(folds, load_record(training_data, "training data", TrainingData).fold_of_sample)


def score_genes(
    source: GeneSource,
    genes: pd.DataFrame,
    ensemble: Ensemble,
) -> Iterator[GeneScores]:
    names = ensemble.scaling.names
    for gene in source.read(genes, names, with_missing=False, with_absent=True):
        carriers, offsets, variants, _, n_variants = gene.genotypes
        scores = ensemble.score(
            gene.annotations, carriers, variant_sets(offsets, variants, n_variants)
        )
        yield GeneScores(gene.gene_id, gene.n_variants, carriers.astype(np.int32), scores)
