from pathlib import Path

from rvflow.association.outcomes import save_outcomes
from rvflow.association.score_tests import score_table
from rvflow.phenotypes.cohort import load_cohort
from rvflow.pipeline.job import running
from rvflow.store.scores import load_scores
from rvflow.units.genes import genes_of_block

with running(globals()) as job:
    outcomes = score_table(
        load_scores(Path(job.input.scores)),
        genes_of_block(Path(job.input.genes), job.wildcards.block),
        load_cohort(Path(job.input.cohort)),
        job.wildcards.method,
    )
    save_outcomes(Path(job.output.outcomes), outcomes)
