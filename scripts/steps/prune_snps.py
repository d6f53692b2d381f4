from pathlib import Path

from rvflow.job import running
from rvflow.regenie.step1 import prune_snps
from rvflow.settings import SnpFilter
from rvflow.whole_genome.snps import open_panel

with running(globals()) as job:
    panel, selection = open_panel(job.input, **job.params.panel), job.params.selection
    prune_snps(
        Path(job.output.snps),
        panel,
        panel.candidates(selection["list"]),
        SnpFilter(**selection["rule"]),
        job.params.pruning,
        job.threads,
    )
