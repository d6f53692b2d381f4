from pathlib import Path

from rvflow.job import running
from rvflow.methods.genes import GeneSource
from rvflow.methods.seed_genes import build_training_data
from rvflow.phenotypes.cohort import load_cohort
from rvflow.settings import DeepRvatSettings
from rvflow.store.frames import load_frame
from rvflow.store.records import save_record

with running(globals()) as job:
    data = build_training_data(
        GeneSource.of(job.input, job.params.variant_filter),
        load_frame(Path(job.input.seeds), "gene results"),
        load_cohort(Path(job.input.cohort)),
        DeepRvatSettings(**job.params.settings),
    )
    save_record(Path(job.output.data), "training data", data)
