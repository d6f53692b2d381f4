from pathlib import Path

from rvflow.annotate.build import join_annotations
from rvflow.job import running

with running(globals()) as job:
    join_annotations(
        Path(job.input.pairs),
        job.params.sources,
        [Path(path) for path in job.input.tables],
        Path(job.output.folder),
        Path(job.output.coverage),
    )
