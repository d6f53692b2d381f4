from pathlib import Path

from rvflow.job import running
from rvflow.report.page import write_report

with running(globals()) as job:
    files = dict(job.input.items())
    write_report(
        job.wildcards.set, files, Path(job.output.page), Path(job.output.figures), job.threads
    )
