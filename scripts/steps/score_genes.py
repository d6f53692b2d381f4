from pathlib import Path

from rvflow.deeprvat.folds import cohort_tag
from rvflow.deeprvat.scoring import open_model, score_genes
from rvflow.pipeline.job import running
from rvflow.store.genotypes import Store
from rvflow.store.scores import save_scores
from rvflow.units.genes import genes_of_block

with running(globals()) as job:
    source, ensemble = open_model(job.input, **job.params.settings)
    genes = genes_of_block(Path(job.input.genes), job.wildcards.block)
    with Store(source.store) as store:
        tag = cohort_tag(store.samples, store.n_variants)
    save_scores(Path(job.output.scores), list(score_genes(source, genes, ensemble)), tag)
