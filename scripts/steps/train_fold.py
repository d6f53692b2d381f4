from pathlib import Path

from rvflow.job import running
from rvflow.methods.seed_genes import TrainingData
from rvflow.methods.train import train
from rvflow.model.problem import RECIPES
from rvflow.phenotypes.cohort import load_cohort
from rvflow.settings import DeepRvatSettings
from rvflow.store.records import load_record, save_record

with running(globals()) as job:
    settings = DeepRvatSettings(**job.params.settings)
    trained = train(
        load_cohort(Path(job.input.cohort)),
        load_record(Path(job.input.data), "training data", TrainingData),
        int(job.wildcards.fold) - 1,
        RECIPES[settings.recipe],
        settings.restarts,
        settings.random_seed,
    )
    save_record(Path(job.output.model), "model", trained)
