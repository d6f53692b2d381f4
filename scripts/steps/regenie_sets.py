from pathlib import Path

from rvflow.job import running
from rvflow.methods.genes import GeneSource, genes_of_block
from rvflow.methods.outcomes import as_table, save_outcomes
from rvflow.regenie.program import open_regenie
from rvflow.regenie.sets import regenie_set_outcomes
from rvflow.settings import BurdenSkatSettings

with running(globals()) as job, open_regenie(job) as regenie:
    outcomes = regenie_set_outcomes(
        regenie,
        GeneSource.of(job.input, job.params.variant_filter),
        genes_of_block(Path(job.input.genes), job.wildcards.block),
        BurdenSkatSettings(**job.params.settings),
        **job.params.options,
    )
    save_outcomes(Path(job.output.outcomes), as_table(outcomes))
