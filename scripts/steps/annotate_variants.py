from pathlib import Path

from rvflow.annotate.build import annotate_from_deeprvat, annotate_from_gene_model
from rvflow.job import running

with running(globals()) as job:
    store, tables = Path(job.input.store), [Path(path) for path in job.input.tables]
    outputs = Path(job.output.folder), Path(job.output.genes)
    if job.input.upstream:
        annotate_from_deeprvat(store, Path(job.input.upstream[0]).parent, tables, *outputs)
    else:
        sources = Path(job.input.reference), Path(job.input.gene_model)
        annotate_from_gene_model(store, *sources, tables, job.params.exon_distance, *outputs)
