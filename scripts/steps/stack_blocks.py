from pathlib import Path

from rvflow.job import running
from rvflow.phenotypes.cohort import load_cohort
from rvflow.settings import RidgeSettings
from rvflow.whole_genome.level1 import stack_traits
from rvflow.whole_genome.offsets import save_predictions
from rvflow.whole_genome.snps import share

with running(globals()) as job:
    cohort = load_cohort(Path(job.input.cohort))
    predictions = stack_traits(
        [Path(path) for path in job.input.blocks],
        cohort,
        share(range(len(cohort.traits)), job.wildcards.block),
        RidgeSettings(**job.params.ridge),
    )
    save_predictions(Path(job.output.predictions), predictions)
