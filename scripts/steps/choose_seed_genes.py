from pathlib import Path

from rvflow.job import running
from rvflow.methods.seed_genes import choose_seed_genes

with running(globals()) as job:
    choose_seed_genes(
        [Path(path) for path in job.input.outcomes],
        Path(job.input.genes),
        job.params.traits,
        job.params.alpha,
        Path(job.output.table),
        Path(job.output.results),
    )
