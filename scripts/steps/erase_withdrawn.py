import hashlib
from pathlib import Path

from rvflow.pipeline.job import running
from rvflow.runtime.files import write_json

# The files were erased as the run began, before any job could write: see rules/upkeep.smk.
with running(globals()) as job:
    digest = hashlib.sha256(Path(job.input.withdrawn).read_bytes()).hexdigest()
    write_json(Path(job.output.record), {"list": job.input.withdrawn, "sha256": digest})
