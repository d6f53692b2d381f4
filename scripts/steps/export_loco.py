from pathlib import Path

from rvflow.pipeline.job import running
from rvflow.store.genotypes import Store
from rvflow.whole_genome.offsets import export_loco

with running(globals()) as job, Store(Path(job.input.store)) as store:
    export_loco(Path(job.output.loco), Path(job.input.cohort), store.samples)
