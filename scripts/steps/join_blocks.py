from pathlib import Path

from rvflow.pipeline.job import running
from rvflow.qc.join import QcFiles, join_blocks

with running(globals()) as job:
    given = zip(job.input.blocks, job.params.sources, strict=True)
    blocks = {
        path: Path(source) for folder, source in given for path in sorted(Path(folder).glob("*.h5"))
    }
    files = QcFiles(**{name: Path(path) for name, path in job.output.items()})
    join_blocks(blocks, files, job.params.max_sample_missing)
