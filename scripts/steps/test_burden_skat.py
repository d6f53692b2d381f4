from pathlib import Path

from rvflow.job import running
from rvflow.methods.burden_skat import burden_skat_outcomes
from rvflow.methods.genes import genes_of_block
from rvflow.methods.outcomes import save_outcomes
from rvflow.phenotypes.cohort import load_cohort
from rvflow.settings import BurdenSkatSettings, VariantFilter

with running(globals()) as job:
    outcomes = burden_skat_outcomes(
        Path(job.input.store),
        Path(job.input.annotations),
        genes_of_block(Path(job.input.genes), job.wildcards.block),
        load_cohort(Path(job.input.cohort)).null_models(),
        VariantFilter(**job.params.variant_filter),
        BurdenSkatSettings(**job.params.settings),
    )
    save_outcomes(Path(job.output.outcomes), outcomes)
