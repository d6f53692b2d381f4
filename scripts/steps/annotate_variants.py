from pathlib import Path

from rvflow.annotate.blocks import forget_other_sites
from rvflow.annotate.build import join_annotations
from rvflow.pipeline.job import running

with running(globals()) as job:
    for caches in job.params.purged_caches:
        forget_other_sites(Path(caches), Path(job.input.pairs))
    join_annotations(
        Path(job.input.pairs),
        job.params.sources,
        [Path(path) for path in job.input.tables],
        Path(job.output.folder),
        Path(job.output.coverage),
    )
