from pathlib import Path

from rvflow.pipeline.job import running
from rvflow.report.page import write_report
from rvflow.runtime.left_out.records import account_of

with running(globals()) as job:
    files = dict(job.input.items())
    outputs = Path(job.output.page), Path(job.output.figures)
    write_report(job.wildcards.set, files, *outputs, job.threads, account_of(job.input))
