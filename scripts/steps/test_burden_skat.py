from pathlib import Path

from rvflow.job import running
from rvflow.methods.burden_skat import burden_skat_outcomes
from rvflow.methods.genes import GeneSource, genes_of_block
from rvflow.methods.outcomes import save_outcomes
from rvflow.phenotypes.cohort import load_cohort
from rvflow.settings import BurdenSkatSettings

with running(globals()) as job:
    outcomes = burden_skat_outcomes(
        GeneSource.of(job.input, job.params.variant_filter),
        genes_of_block(Path(job.input.genes), job.wildcards.block),
        load_cohort(Path(job.input.cohort)).null_models(),
        BurdenSkatSettings(**job.params.settings),
    )
    save_outcomes(Path(job.output.outcomes), outcomes)
