from pathlib import Path

from rvflow.job import running
from rvflow.methods.frequencies import write_frequencies
from rvflow.phenotypes.ancestry import load_probabilities
from rvflow.phenotypes.cohort import load_cohort
from rvflow.settings import PruningSettings

with running(globals()) as job:
    store, output = Path(job.input.store), Path(job.output.frequencies)
    included = load_cohort(Path(job.input.cohort)).included
    if pruning := job.params.pruning:
        probabilities = load_probabilities(Path(job.input.ancestry))
        settings = PruningSettings(**pruning["settings"])
        write_frequencies(
            store, included, output, probabilities, settings, pruning["max_maf"], job.threads
        )
    else:
        write_frequencies(store, included, output, n_workers=job.threads)
