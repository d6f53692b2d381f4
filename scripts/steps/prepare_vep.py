from pathlib import Path

from rvflow.annotate.blocks import rows_to_compute
from rvflow.annotate.pairs import load_genome
from rvflow.annotate.source import read_arguments
from rvflow.annotate.sources.vep import Vep
from rvflow.pipeline.job import running
from rvflow.programs.commands import writing_commands

with running(globals()) as job, writing_commands(Path(job.output.given)) as commands:
    pairs, earlier = Path(job.input.pairs), [Path(path) for path in job.input.earlier]
    vep = Vep(load_genome(Path(job.input.reference), pairs), **read_arguments(job.params.arguments))
    number, n_blocks = map(int, job.wildcards.block.split("-of-"))
    rows = rows_to_compute(vep, pairs, (number, n_blocks), Path(job.params.cache), earlier)
    vep.ask_for(commands, rows)
