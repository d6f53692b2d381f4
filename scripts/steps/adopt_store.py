from pathlib import Path

from rvflow.pipeline.job import optional_path, running
from rvflow.qc.withdrawal import adopt_store

with running(globals()) as job:
    adopt_store(Path(job.input.store), Path(job.output.store), optional_path(job.input.withdrawn))
