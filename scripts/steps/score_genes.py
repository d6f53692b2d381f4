from pathlib import Path

from rvflow.formats.folds import cohort_tag
from rvflow.job import running
from rvflow.methods.genes import genes_of_block
from rvflow.methods.scoring import open_model, score_genes
from rvflow.store.genotypes import Store
from rvflow.store.scores import save_scores

with running(globals()) as job:
    source, ensemble = open_model(job.input, **job.params.settings)
    genes = genes_of_block(Path(job.input.genes), job.wildcards.block)
    with Store(source.store) as store:
        tag = cohort_tag(store.samples, store.n_variants)
    save_scores(Path(job.output.scores), list(score_genes(source, genes, ensemble)), tag)
