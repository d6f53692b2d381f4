from pathlib import Path

from rvflow.job import running
from rvflow.methods.slrt import finish_blocks
from rvflow.settings import MontiSettings

with running(globals()) as job:
    finish_blocks(
        [Path(path) for path in job.input.outcomes],
        [Path(path) for path in job.output.outcomes],
        MontiSettings(**job.params.settings),
        job.threads,
    )
