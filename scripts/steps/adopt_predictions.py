from pathlib import Path

from rvflow.pipeline.job import running
from rvflow.store.genotypes import Store
from rvflow.whole_genome.loco import read_loco
from rvflow.whole_genome.offsets import save_predictions

with running(globals()) as job, Store(Path(job.input.store)) as store:
    predictions = (read_loco(Path(path), store.samples) for path in job.params.loco)
    save_predictions(Path(job.output.predictions), enumerate(predictions), as_listed=True)
