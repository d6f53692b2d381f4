from pathlib import Path

from rvflow.job import running
from rvflow.report.record import write_run_record
from rvflow.settings import VariantFilter

with running(globals()) as job:
    write_run_record(
        Path(job.output.record),
        job.params.settings,
        Path(job.input.cohort),
        Path(job.input.annotations),
        VariantFilter(**job.params.variant_filter),
        Path(job.input.data) if job.input.data else None,
        [Path(path) for path in job.input.models],
    )
