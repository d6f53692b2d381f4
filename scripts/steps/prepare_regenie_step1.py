from pathlib import Path

from rvflow.config.settings.whole_genome import RidgeSettings
from rvflow.pipeline.job import running
from rvflow.programs.commands import writing_commands
from rvflow.regenie.program import Regenie
from rvflow.regenie.step1 import ask_for_step1

with running(globals()) as job, writing_commands(Path(job.output.given)) as commands:
    regenie, ridge = Regenie.of(job.input), RidgeSettings(**job.params.ridge)
    ask_for_step1(commands, regenie, Path(job.input.snps), ridge, job.params.options)
