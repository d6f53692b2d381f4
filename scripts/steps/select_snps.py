from pathlib import Path

from rvflow.config.settings.whole_genome import SnpFilter
from rvflow.pipeline.job import running
from rvflow.whole_genome.snps import open_panel, part_of, select_snps

with running(globals()) as job:
    panel, selection = open_panel(job.input, **job.params.panel), job.params.selection
    candidates = part_of(panel.candidates(selection["list"]), job.wildcards.block)
    select_snps(Path(job.output.snps), panel, candidates, SnpFilter(**selection["rule"]))
