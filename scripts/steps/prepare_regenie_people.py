from pathlib import Path

from rvflow.pipeline.job import running
from rvflow.regenie.program import Regenie

with running(globals()) as job:
    regenie = Regenie.of(job.input)
    regenie.write_tables(Path(job.output.people), list(regenie.groups()))
