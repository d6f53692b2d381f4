import hashlib
from pathlib import Path

from rvflow.files import write_json
from rvflow.job import running
from rvflow.qc.withdrawal import erase_personal_files

with running(globals()) as job:
    erase_personal_files(Path())
    digest = hashlib.sha256(Path(job.input.withdrawn).read_bytes()).hexdigest()
    write_json(Path(job.output.record), {"list": job.input.withdrawn, "sha256": digest})
