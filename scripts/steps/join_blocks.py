from pathlib import Path

from rvflow.job import running
from rvflow.qc.join import join_blocks

with running(globals()) as job:
    join_blocks(
        dict(zip(map(Path, job.params.sources), map(Path, job.input.blocks), strict=True)),
        Path(job.output.store),
        Path(job.output.variants),
        Path(job.output.samples),
        Path(job.output.summary),
        job.params.max_sample_missing,
    )
