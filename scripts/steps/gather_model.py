from pathlib import Path

from rvflow.formats.folds import save_folds
from rvflow.job import running
from rvflow.methods.seed_genes import TrainingData
from rvflow.model.problem import Models
from rvflow.store.genotypes import Store
from rvflow.store.records import load_record, save_record

with running(globals()) as job, Store(Path(job.input.store)) as store:
    models = Models.joined([load_record(Path(path), "model", Models) for path in job.input.parts])
    data = load_record(Path(job.input.data), "training data", TrainingData)
    save_folds(Path(job.output.folds), store.samples, data.fold_of_sample, models.tag)
    save_record(Path(job.output.model), "model", models)
