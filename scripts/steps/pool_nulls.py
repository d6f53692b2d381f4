from pathlib import Path

from rvflow.association.slrt import finish_blocks
from rvflow.config.methods.monti import MontiSettings
from rvflow.pipeline.job import running

with running(globals()) as job:
    finish_blocks(
        [Path(path) for path in job.input.outcomes],
        [Path(path) for path in job.output.outcomes],
        MontiSettings(**job.params.settings),
        job.threads,
    )
