from pathlib import Path

from rvflow.job import running
from rvflow.report.page import write_report

with running(globals()) as job:
    write_report(
        Path(job.output.page),
        job.wildcards.set,
        Path(job.input.results),
        Path(job.input.record),
        [Path(path) for path in job.input.qc],
        [Path(job.input[key]) for key in ("model", "insight", "drivers") if job.input.get(key)],
        dict(job.input.items()),
        Path(job.output.figures),
    )
