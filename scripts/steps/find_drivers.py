from pathlib import Path

from rvflow.association.results import load_hits
from rvflow.deeprvat.scoring import open_model
from rvflow.formats.tables.result_tables import read_table
from rvflow.hits.drivers import find_drivers, write_drivers
from rvflow.phenotypes.cohort import load_cohort
from rvflow.pipeline.job import running

with running(globals()) as job:
    source, ensemble = open_model(job.input, **job.params.settings)
    cohort = load_cohort(Path(job.input.cohort))
    drivers = find_drivers(source, load_hits(Path(job.input.results)), ensemble, cohort)
    shareable = read_table(Path(job.input.shareable))
    write_drivers(drivers, shareable, Path(job.output.shared), Path(job.output.whole))
