from pathlib import Path

from rvflow.job import running
from rvflow.methods.staar import write_quantiles

with running(globals()) as job:
    write_quantiles(Path(job.output.quantiles), Path(job.input.annotations), job.params.annotations)
