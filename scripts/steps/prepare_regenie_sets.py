from pathlib import Path

from rvflow.config.methods.burden_skat import BurdenSkatSettings
from rvflow.pipeline.job import running
from rvflow.programs.commands import writing_commands
from rvflow.regenie.program import Regenie, link_people
from rvflow.regenie.sets import ask_for_set_tests
from rvflow.units.genes import GeneSource, genes_of_block

with running(globals()) as job, writing_commands(Path(job.output.given)) as commands:
    link_people(commands, job.input)
    ask_for_set_tests(
        commands,
        Regenie.of(job.input),
        GeneSource.of(job.input, job.params.variant_filter),
        genes_of_block(Path(job.input.genes), job.wildcards.block),
        BurdenSkatSettings(**job.params.settings),
        **job.params.options,
    )
