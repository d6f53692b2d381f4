from pathlib import Path

from rvflow.association.results import combine_files, gene_results, write_gene_results, write_tests
from rvflow.pipeline.job import running
from rvflow.store.frames import load_frame

with running(globals()) as job:
    outcomes, gene_table = [Path(path) for path in job.input.outcomes], Path(job.input.genes)
    genes = load_frame(gene_table, "gene table")
    min_carriers = job.params.min_carriers
    combined = combine_files(outcomes, min_carriers)
    results = gene_results(combined, genes, **job.params.settings)
    tables = Path(job.output.tests), Path(job.output.inflation), Path(job.output.withheld)
    write_tests(outcomes, gene_table, *tables, min_carriers)
    write_gene_results(results, Path(job.output.genes), Path(job.output.results))
