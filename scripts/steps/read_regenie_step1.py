from pathlib import Path

from rvflow.config.settings.whole_genome import RidgeSettings
from rvflow.pipeline.job import running
from rvflow.regenie.program import Regenie
from rvflow.regenie.step1 import blocks_in, step1_predictions
from rvflow.whole_genome.offsets import save_predictions

with running(globals()) as job:
    snps, ridge = Path(job.input.snps), RidgeSettings(**job.params.ridge)
    predictions = step1_predictions(Path(job.input.answer), Regenie.of(job.input), snps, ridge)
    save_predictions(Path(job.output.predictions), predictions, blocks_in(snps, ridge))
