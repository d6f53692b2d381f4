from pathlib import Path

from rvflow.phenotypes.ancestry import ancestry_probabilities, save_probabilities
from rvflow.pipeline.job import running
from rvflow.store.genotypes import Store

with running(globals()) as job:
    with Store(Path(job.input.store)) as store:
        samples = store.samples
    save_probabilities(
        Path(job.output.table), samples, ancestry_probabilities(samples, **job.params.settings)
    )
