from pathlib import Path

from rvflow.job import running
from rvflow.methods.genes import genes_of_block
from rvflow.methods.outcomes import save_outcomes
from rvflow.methods.score_tests import score_table
from rvflow.phenotypes.cohort import load_cohort
from rvflow.store.scores import load_scores

with running(globals()) as job:
    outcomes = score_table(
        load_scores(Path(job.input.scores)),
        genes_of_block(Path(job.input.genes), job.wildcards.block),
        load_cohort(Path(job.input.cohort)),
        job.wildcards.method,
        job.threads,
    )
    save_outcomes(Path(job.output.outcomes), outcomes)
