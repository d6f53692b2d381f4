import hashlib
from pathlib import Path

from rvflow.files import write_json
from rvflow.job import running

# The files were erased as the run began, before any job could write: see rules/upkeep.smk.
with running(globals()) as job:
    digest = hashlib.sha256(Path(job.input.withdrawn).read_bytes()).hexdigest()
    write_json(Path(job.output.record), {"list": job.input.withdrawn, "sha256": digest})
