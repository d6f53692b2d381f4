from pathlib import Path

from rvflow.job import running
from rvflow.phenotypes.cohort import load_cohort
from rvflow.store.genotypes import Store
from rvflow.whole_genome.offsets import add_offsets, count_blocks, stored_predictions

with running(globals()) as job, Store(Path(job.input.store)) as store:
    add_offsets(
        Path(job.output.cohort),
        Path(job.output.people),
        Path(job.output.summary),
        store.samples,
        load_cohort(Path(job.input.cohort)),
        stored_predictions([Path(path) for path in job.input.predictions]),
        count_blocks(Path(job.input.predictions[0])),
    )
