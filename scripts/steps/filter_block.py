from pathlib import Path

from rvflow.formats.calls import open_calls
from rvflow.formats.fasta import Reference
from rvflow.job import optional_path, running
from rvflow.qc.block import filter_block
from rvflow.settings import QcSettings

with running(globals()) as job:
    filter_block(
        open_calls(job.params.call_format, [Path(path) for path in job.input.calls]),
        Reference(Path(job.input.reference)) if job.input.reference else None,
        Path(job.output.block),
        QcSettings(**job.params.settings),
        optional_path(job.input.withdrawn),
        job.params.part,
    )
