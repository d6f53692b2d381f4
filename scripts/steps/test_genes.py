from pathlib import Path

from rvflow.job import running
from rvflow.methods.engine import load_method, run_method
from rvflow.methods.genes import GeneSource, genes_of_block
from rvflow.methods.outcomes import as_table, save_outcomes
from rvflow.phenotypes.cohort import load_cohort

with running(globals()) as job:
    source = GeneSource.of(job.input, job.params.variant_filter)
    method = load_method(job.wildcards.method, source, job.params.settings)
    genes = genes_of_block(Path(job.input.genes), job.wildcards.block)
    groups = load_cohort(Path(job.input.cohort)).by_contig(genes)
    outcomes = (outcome for some, nulls in groups for outcome in run_method(method, some, nulls))
    save_outcomes(Path(job.output.outcomes), as_table(outcomes))
