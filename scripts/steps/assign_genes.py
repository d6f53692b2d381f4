from pathlib import Path

from rvflow.annotate.pairs import pairs_from_deeprvat, pairs_from_gene_model
from rvflow.pipeline.job import running

with running(globals()) as job:
    store, outputs = Path(job.input.store), (Path(job.output.pairs), Path(job.output.genes))
    if job.input.upstream:
        pairs_from_deeprvat(store, Path(job.input.upstream[0]).parent, *outputs)
    else:
        sources = Path(job.input.reference), Path(job.input.gene_model)
        pairs_from_gene_model(
            store,
            *sources,
            job.params.exon_distance,
            *outputs,
            job.params.exon_sources,
        )
