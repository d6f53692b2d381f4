from pathlib import Path

from rvflow.job import running
from rvflow.methods.genes import genes_of_block
from rvflow.methods.outcomes import as_table, save_outcomes
from rvflow.methods.score_tests import cohort_score_outcomes
from rvflow.phenotypes.cohort import load_cohort
from rvflow.store.scores import load_scores

with running(globals()) as job:
    outcomes = cohort_score_outcomes(
        load_scores(Path(job.input.scores)),
        genes_of_block(Path(job.input.genes), job.wildcards.block),
        load_cohort(Path(job.input.cohort)),
        job.wildcards.method,
    )
    save_outcomes(Path(job.output.outcomes), as_table(outcomes))
