from pathlib import Path

from rvflow.config.settings.whole_genome import SnpFilter
from rvflow.pipeline.job import running
from rvflow.programs.commands import writing_commands
from rvflow.regenie.step1 import ask_for_pruning
from rvflow.whole_genome.snps import open_panel

with running(globals()) as job, writing_commands(Path(job.output.given)) as commands:
    panel, selection = open_panel(job.input, **job.params.panel), job.params.selection
    candidates, rule = panel.candidates(selection["list"]), SnpFilter(**selection["rule"])
    ask_for_pruning(commands, panel, candidates, rule, job.params.pruning)
