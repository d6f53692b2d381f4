from pathlib import Path

from rvflow.association.outcomes import as_table, save_outcomes
from rvflow.phenotypes.cohort import load_cohort
from rvflow.pipeline.job import running
from rvflow.regenie.scores import regenie_score_outcomes
from rvflow.store.scores import load_scores

with running(globals()) as job:
    cohort, genes = load_cohort(Path(job.input.cohort)), list(load_scores(Path(job.input.scores)))
    outcomes = regenie_score_outcomes(Path(job.input.answer), cohort, genes, Path(job.input.scale))
    save_outcomes(Path(job.output.outcomes), as_table(outcomes))
