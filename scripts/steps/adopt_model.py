from pathlib import Path

import numpy as np

from rvflow.deeprvat.folds import check_new_cohort, load_folds, save_folds
from rvflow.deeprvat.pretrained import load_pretrained
from rvflow.deeprvat.training_cohort import check_other_carriers
from rvflow.pipeline.job import running
from rvflow.store.genotypes import Store
from rvflow.store.records import save_record
from rvflow.units.genes import GeneSource, genes_of_block

with running(globals()) as job, Store(Path(job.input.store)) as store:
    models = load_pretrained(
        Path(job.input.weights[0]).parent,
        GeneSource.of(job.input, job.params.variant_filter),
        genes_of_block(Path(job.input.genes)),
        job.params.muted,
    )
    folds = np.full(store.n_samples, -1)
    if job.input.people:
        folds = load_folds(Path(job.input.people), store.samples, models.n_folds, models.tag)
    else:
        check_new_cohort(models.cohort, store.samples, store.n_variants)
        check_other_carriers(models.carriers, store)
    save_folds(Path(job.output.folds), store.samples, folds, models.tag)
    save_record(Path(job.output.model), "model", models)
