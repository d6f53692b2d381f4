from pathlib import Path

from rvflow.job import running
from rvflow.methods.results import write_results

with running(globals()) as job:
    write_results(
        [Path(path) for path in job.input.outcomes],
        Path(job.input.genes),
        job.params.traits,
        job.params.methods,
        job.params.alpha,
        Path(job.output.tests),
        Path(job.output.genes),
        Path(job.output.results),
    )
