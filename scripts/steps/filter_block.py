from pathlib import Path

from rvflow.config.settings.qc import QcSettings
from rvflow.pipeline.job import optional_path, running
from rvflow.qc.block import filter_to_folder

with running(globals()) as job:
    filter_to_folder(
        job.params.call_format,
        [Path(path) for path in job.input.calls],
        optional_path(job.input.reference),
        Path(job.output.block),
        QcSettings(**job.params.settings),
        optional_path(job.input.withdrawn),
        job.params.part,
    )
