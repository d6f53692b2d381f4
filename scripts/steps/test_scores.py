from pathlib import Path

from rvflow.job import running
from rvflow.methods.outcomes import as_table, save_outcomes
from rvflow.methods.score_tests import score_outcomes
from rvflow.phenotypes.cohort import load_cohort
from rvflow.store.scores import load_scores

with running(globals()) as job:
    nulls = load_cohort(Path(job.input.cohort)).null_models()
    outcomes = score_outcomes(load_scores(Path(job.input.scores)), nulls, job.wildcards.method)
    save_outcomes(Path(job.output.outcomes), as_table(outcomes))
