from dataclasses import replace
from pathlib import Path

from rvflow.formats.folds import cohort_tag, save_folds
from rvflow.job import running
from rvflow.methods.seed_genes import TrainingData
from rvflow.methods.training_cohort import sketch_carriers
from rvflow.model.problem import Models
from rvflow.store.genotypes import Store
from rvflow.store.records import load_record, save_record

with running(globals()) as job, Store(Path(job.input.store)) as store:
    models = Models.joined([load_record(Path(path), "model", Models) for path in job.input.parts])
    tag = cohort_tag(store.samples, store.n_variants)
    models = replace(models, cohort=tag, carriers=sketch_carriers(store))
    data = load_record(Path(job.input.data), "training data", TrainingData)
    save_folds(Path(job.output.folds), store.samples, data.fold_of_sample, models.tag)
    save_record(Path(job.output.model), "model", models)
