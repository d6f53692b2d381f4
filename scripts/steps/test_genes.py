from pathlib import Path

from rvflow.association.engine import load_method, method_table
from rvflow.association.outcomes import save_outcomes
from rvflow.phenotypes.cohort import load_cohort
from rvflow.pipeline.job import running
from rvflow.units.genes import GeneSource, genes_of_block

with running(globals()) as job:
    source = GeneSource.of(job.input, job.params.variant_filter)
    method = load_method(job.wildcards.method, source, job.params.settings)
    genes = genes_of_block(Path(job.input.genes), job.wildcards.block)
    cohort = load_cohort(Path(job.input.cohort))
    save_outcomes(Path(job.output.outcomes), method_table(method, genes, cohort))
