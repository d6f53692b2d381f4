from pathlib import Path

from rvflow.association.outcomes import save_outcomes
from rvflow.config.methods.burden_skat import BurdenSkatSettings
from rvflow.pipeline.job import running
from rvflow.regenie.sets import regenie_set_outcomes

with running(globals()) as job:
    settings = BurdenSkatSettings(**job.params.settings)
    outcomes = regenie_set_outcomes(Path(job.input.given), Path(job.input.answer), settings)
    save_outcomes(Path(job.output.outcomes), outcomes)
