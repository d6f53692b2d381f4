from pathlib import Path

from rvflow.job import running
from rvflow.methods.export_scores import export_bgen

with running(globals()) as job:
    export_bgen(
        [Path(path) for path in job.input.scores],
        Path(job.input.store),
        Path(job.input.genes),
        Path(job.output.bgen),
        Path(job.output.scale),
        job.threads,
    )
