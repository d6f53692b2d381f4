from pathlib import Path

from rvflow.phenotypes.cohort import load_cohort
from rvflow.pipeline.job import running
from rvflow.store.genotypes import Store
from rvflow.whole_genome.offsets import add_offsets, count_blocks, stored_predictions

with running(globals()) as job, Store(Path(job.input.store)) as store:
    cohort = load_cohort(Path(job.input.cohort))
    add_offsets(
        Path(job.output.cohort),
        Path(job.output.people),
        Path(job.output.summary),
        store.samples,
        cohort,
        stored_predictions([Path(path) for path in job.input.predictions], cohort),
        count_blocks(Path(job.input.predictions[0])),
    )
