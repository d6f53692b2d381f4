from pathlib import Path

from rvflow.job import running
from rvflow.methods.outcomes import as_table, save_outcomes
from rvflow.regenie.program import open_regenie
from rvflow.regenie.scores import regenie_score_outcomes
from rvflow.store.scores import load_scores

with running(globals()) as job, open_regenie(job) as regenie:
    genes = list(load_scores(Path(job.input.scores)))
    outcomes = regenie_score_outcomes(regenie, genes, Path(job.input.bgen), **job.params.options)
    save_outcomes(Path(job.output.outcomes), as_table(outcomes))
