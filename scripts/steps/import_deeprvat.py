from pathlib import Path

from rvflow.job import running
from rvflow.qc.import_deeprvat import import_genotypes

with running(globals()) as job:
    import_genotypes(Path(job.params.folder), Path(job.output.store))
