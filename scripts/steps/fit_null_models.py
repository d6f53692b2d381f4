from pathlib import Path

from rvflow.job import running
from rvflow.phenotypes.cohort import prepare_cohort, save_cohort
from rvflow.store.genotypes import Store

with running(globals()) as job:
    with Store(Path(job.input.store)) as store:
        samples = store.samples
    tables = [Path(path) for path in job.input.tables]
    save_cohort(Path(job.output.cohort), prepare_cohort(samples, tables, **job.params.settings))
