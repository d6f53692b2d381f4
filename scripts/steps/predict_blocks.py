from pathlib import Path

from rvflow.config.settings.whole_genome import RidgeSettings
from rvflow.pipeline.job import running
from rvflow.whole_genome.level0 import predict_blocks
from rvflow.whole_genome.snps import load_blocks, open_panel, part_of

with running(globals()) as job:
    ridge = RidgeSettings(**job.params.ridge)
    panel = open_panel(job.input, **job.params.panel)
    blocks = load_blocks(job.input.snps, ridge.block_size, len(panel.people))
    predict_blocks(
        Path(job.output.predictions),
        panel,
        part_of(blocks, job.wildcards.block),
        sum(map(len, blocks)),
        ridge,
    )
