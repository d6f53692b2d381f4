from pathlib import Path

from rvflow.config.settings.whole_genome import RidgeSettings
from rvflow.phenotypes.cohort import load_cohort
from rvflow.pipeline.job import running
from rvflow.whole_genome.level0 import load_chromosomes
from rvflow.whole_genome.level1 import stack_traits
from rvflow.whole_genome.offsets import save_predictions
from rvflow.whole_genome.snps import part_of

with running(globals()) as job:
    cohort = load_cohort(Path(job.input.cohort))
    parts = [Path(path) for path in job.input.blocks]
    predictions = stack_traits(
        parts,
        cohort,
        part_of(range(len(cohort.traits)), job.wildcards.block),
        RidgeSettings(**job.params.ridge),
    )
    n_blocks = sum(len(load_chromosomes(path)) for path in parts)
    save_predictions(Path(job.output.predictions), predictions, n_blocks)
