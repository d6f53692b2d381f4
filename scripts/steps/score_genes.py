from pathlib import Path

from rvflow.job import running
from rvflow.methods.genes import GeneSource, genes_of_block
from rvflow.methods.scoring import load_ensemble, score_genes
from rvflow.store.scores import save_scores

with running(globals()) as job:
    scores = score_genes(
        GeneSource.of(job.input, job.params.variant_filter),
        genes_of_block(Path(job.input.genes), job.wildcards.block),
        load_ensemble([Path(path) for path in job.input.models], Path(job.input.data)),
    )
    save_scores(Path(job.output.scores), list(scores))
