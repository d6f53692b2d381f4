from pathlib import Path

from rvflow.job import running
from rvflow.qc.block import filter_block
from rvflow.settings import QcSettings

with running(globals()) as job:
    filter_block(
        Path(job.input.calls),
        Path(job.input.reference),
        Path(job.output.block),
        QcSettings(**job.params.settings),
    )
