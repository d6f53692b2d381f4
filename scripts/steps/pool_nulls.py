from pathlib import Path

from rvflow.job import running
from rvflow.methods.outcomes import load_outcomes, save_outcomes
from rvflow.methods.slrt import finish_slrt
from rvflow.settings import MontiSettings

with running(globals()) as job:
    outcomes = load_outcomes([Path(path) for path in job.input.outcomes])
    finished = finish_slrt(outcomes, MontiSettings(**job.params.settings))
    save_outcomes(Path(job.output.outcomes), finished)
