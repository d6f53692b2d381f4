from pathlib import Path

from rvflow.config.settings.cohort import PruningSettings
from rvflow.phenotypes.ancestry import load_probabilities
from rvflow.phenotypes.cohort import load_cohort
from rvflow.pipeline.job import running
from rvflow.units.frequencies import write_frequencies

with running(globals()) as job:
    store, output = Path(job.input.store), Path(job.output.frequencies)
    included = load_cohort(Path(job.input.cohort)).included
    if pruning := job.params.pruning:
        probabilities = load_probabilities(Path(job.input.ancestry))
        settings = PruningSettings(**pruning["settings"])
        write_frequencies(store, included, output, probabilities, settings, pruning["max_maf"])
    else:
        write_frequencies(store, included, output)
