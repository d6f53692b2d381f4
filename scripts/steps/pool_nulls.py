from pathlib import Path

from rvflow.association.engine import find_method
from rvflow.pipeline.job import running

with running(globals()) as job:
    description, settings = find_method(job.wildcards.method, job.params.settings)
    description.finish_blocks(
        [Path(path) for path in job.input.outcomes],
        [Path(path) for path in job.output.outcomes],
        settings,
        job.threads,
    )
