from pathlib import Path

from rvflow.job import running
from rvflow.methods.outcomes import save_outcomes
from rvflow.regenie.sets import regenie_set_outcomes
from rvflow.settings import BurdenSkatSettings

with running(globals()) as job:
    settings = BurdenSkatSettings(**job.params.settings)
    outcomes = regenie_set_outcomes(Path(job.input.given), Path(job.input.answer), settings)
    save_outcomes(Path(job.output.outcomes), outcomes)
