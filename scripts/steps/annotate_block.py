from pathlib import Path

from rvflow.annotate.blocks import annotate_block
from rvflow.annotate.pairs import load_genome
from rvflow.annotate.source import open_source, read_arguments
from rvflow.pipeline.job import running

with running(globals()) as job:
    pairs = Path(job.input.pairs)
    made = {"components": Path(job.input.components[0])} if job.input.components else {}
    made |= {name: Path(path) for name in ("given", "answer") if (path := job.input.get(name))}
    genome = load_genome(Path(job.input.reference), pairs)
    number, n_blocks = map(int, job.wildcards.block.split("-of-"))
    annotate_block(
        open_source(job.params.module, genome, read_arguments(job.params.arguments) | made),
        pairs,
        (number, n_blocks),
        Path(job.params.cache),
        [Path(path) for path in job.input.earlier],
        Path(job.output.block),
    )
