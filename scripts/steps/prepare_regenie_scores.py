from pathlib import Path

from rvflow.pipeline.job import running
from rvflow.programs.commands import writing_commands
from rvflow.regenie.program import Regenie, link_people
from rvflow.regenie.scores import ask_for_score_tests
from rvflow.store.scores import load_scores

with running(globals()) as job, writing_commands(Path(job.output.given)) as commands:
    link_people(commands, job.input)
    genes, bgen = list(load_scores(Path(job.input.scores))), Path(job.input.bgen)
    ask_for_score_tests(commands, Regenie.of(job.input), genes, bgen, **job.params.options)
