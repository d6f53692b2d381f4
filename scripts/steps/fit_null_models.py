from pathlib import Path

from rvflow.phenotypes.cohort import save_cohort
from rvflow.phenotypes.prepare import prepare_cohort
from rvflow.pipeline.job import optional_path, running
from rvflow.store.genotypes import Store

with running(globals()) as job:
    with Store(Path(job.input.store)) as store:
        samples = store.samples
    cohort = prepare_cohort(
        samples,
        ancestry_table=optional_path(job.input.ancestry),
        **job.params.settings,
    )
    save_cohort(Path(job.output.cohort), Path(job.output.people), samples, cohort)
