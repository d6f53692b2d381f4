from pathlib import Path

from rvflow.association.results import combine_files, gene_results
from rvflow.deeprvat.seed_genes import read_seed_genes, save_seed_genes
from rvflow.pipeline.job import running
from rvflow.store.frames import load_frame

with running(globals()) as job:
    genes, traits = load_frame(Path(job.input.genes), "gene table"), job.params.traits
    if job.input.listed:
        results = read_seed_genes(Path(job.input.listed), genes, traits)
    else:
        combined = combine_files(
            [Path(path) for path in job.input.outcomes], job.params.min_carriers
        )
        results = gene_results(combined, genes, traits, ["burden_skat"], job.params.alpha)
    save_seed_genes(results, traits, Path(job.output.table), Path(job.output.results))
