from pathlib import Path

from rvflow.job import running
from rvflow.qc.join import join_blocks

with running(globals()) as job:
    join_blocks(
        dict(zip(map(Path, job.input.blocks), map(Path, job.params.sources), strict=True)),
        Path(job.output.store),
        Path(job.output.samples),
        Path(job.output.summary).parent,
        job.params.max_sample_missing,
        job.threads,
    )
