from pathlib import Path

from rvflow.pipeline.job import optional_path, running
from rvflow.qc.import_deeprvat import import_genotypes

with running(globals()) as job:
    import_genotypes(
        Path(job.input.upstream[0]).parent,
        Path(job.output.store),
        optional_path(job.input.withdrawn),
    )
