from pathlib import Path

from rvflow.pipeline.job import running
from rvflow.replication.tables import write_context

with running(globals()) as job:
    settings = dict(job.params.settings)
    others = dict(zip(settings.pop("compare_with"), map(Path, job.input.others), strict=True))
    write_context(dict(job.output.items()), Path(job.input.results), others, **settings)
