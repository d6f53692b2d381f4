from pathlib import Path

from rvflow.config.settings.deeprvat import DeepRvatSettings
from rvflow.deeprvat.seed_genes import build_training_data
from rvflow.phenotypes.cohort import load_cohort
from rvflow.pipeline.job import running
from rvflow.store.frames import load_frame
from rvflow.store.records import save_record
from rvflow.units.genes import GeneSource

with running(globals()) as job:
    data = build_training_data(
        GeneSource.of(job.input, job.params.variant_filter),
        load_frame(Path(job.input.seeds), "gene results"),
        load_cohort(Path(job.input.cohort)),
        DeepRvatSettings(**job.params.settings),
    )
    save_record(Path(job.output.data), "training data", data)
