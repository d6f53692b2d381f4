from pathlib import Path

from rvflow.formats.genomes.fasta import index_fasta
from rvflow.pipeline.job import running

with running(globals()) as job:
    index_fasta(Path(job.input.fasta), Path(job.output.folder))
