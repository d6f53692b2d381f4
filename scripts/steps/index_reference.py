from pathlib import Path

from rvflow.formats.fasta import index_fasta
from rvflow.job import running

with running(globals()) as job:
    index_fasta(Path(job.input.fasta), Path(job.output.folder))
