from dataclasses import replace
from pathlib import Path

from rvflow.deeprvat.folds import cohort_tag, save_folds
from rvflow.deeprvat.seed_genes import TrainingData
from rvflow.deeprvat.training_cohort import sketch_carriers
from rvflow.deepset.problem import Models
from rvflow.pipeline.job import running
from rvflow.store.genotypes import Store
from rvflow.store.records import load_record, save_record

with running(globals()) as job, Store(Path(job.input.store)) as store:
    models = Models.joined([load_record(Path(path), "model", Models) for path in job.input.parts])
    tag = cohort_tag(store.samples, store.n_variants)
    models = replace(models, cohort=tag, carriers=sketch_carriers(store))
    data = load_record(Path(job.input.data), "training data", TrainingData)
    save_folds(Path(job.output.folds), store.samples, data.fold_of_sample, models.tag)
    save_record(Path(job.output.model), "model", models)
