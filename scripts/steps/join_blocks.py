from pathlib import Path

from rvflow.pipeline.job import running
from rvflow.qc.join import join_blocks

with running(globals()) as job:
    given = zip(job.input.blocks, job.params.sources, strict=True)
    join_blocks(
        {
            part: Path(source)
            for block, source in given
            for part in sorted(Path(block).glob("*.h5"))
        },
        Path(job.output.store),
        Path(job.output.samples),
        Path(job.output.summary).parent,
        job.params.max_sample_missing,
    )
