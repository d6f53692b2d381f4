from pathlib import Path

from rvflow.association.quantiles import write_quantiles
from rvflow.pipeline.job import running

with running(globals()) as job:
    write_quantiles(
        Path(job.output.quantiles), Path(job.input.annotations), *job.params.annotations
    )
