from pathlib import Path

from rvflow.deeprvat.export_scores import export_bgen
from rvflow.pipeline.job import running

with running(globals()) as job:
    export_bgen(
        [Path(path) for path in job.input.scores],
        Path(job.input.store),
        Path(job.input.genes),
        Path(job.output.bgen),
        Path(job.output.scale),
    )
