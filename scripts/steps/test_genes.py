from pathlib import Path

from rvflow.job import running
from rvflow.methods.engine import load_method, run_method
from rvflow.methods.genes import GeneSource, genes_of_block
from rvflow.methods.outcomes import as_table, save_outcomes
from rvflow.phenotypes.cohort import load_cohort

with running(globals()) as job:
    source = GeneSource.of(job.input, job.params.variant_filter)
    outcomes = run_method(
        load_method(job.wildcards.method, source, job.params.settings),
        genes_of_block(Path(job.input.genes), job.wildcards.block),
        load_cohort(Path(job.input.cohort)).null_models(),
    )
    save_outcomes(Path(job.output.outcomes), as_table(outcomes))
