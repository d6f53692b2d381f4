from pathlib import Path

from rvflow.job import running
from rvflow.methods.drivers import find_drivers, write_drivers
from rvflow.methods.results import load_hits
from rvflow.methods.scoring import open_model
from rvflow.phenotypes.cohort import load_cohort

with running(globals()) as job:
    source, ensemble = open_model(job.input, **job.params.settings)
    cohort = load_cohort(Path(job.input.cohort))
    drivers = find_drivers(
        source, load_hits(Path(job.input.results)), ensemble, cohort, job.threads
    )
    write_drivers(drivers, Path(job.output.shared), Path(job.output.whole))
