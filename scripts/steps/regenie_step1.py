from pathlib import Path

from rvflow.job import running
from rvflow.regenie.program import open_regenie
from rvflow.regenie.step1 import blocks_in, run_step1
from rvflow.settings import RidgeSettings
from rvflow.whole_genome.offsets import save_predictions

with running(globals()) as job, open_regenie(job) as regenie:
    ridge = RidgeSettings(**job.params.ridge)
    predictions = run_step1(regenie, Path(job.input.snps), ridge, job.params.options)
    n_blocks = blocks_in(Path(job.input.snps), ridge.block_size)
    save_predictions(Path(job.output.predictions), predictions, n_blocks)
