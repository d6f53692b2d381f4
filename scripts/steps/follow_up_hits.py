from pathlib import Path

from rvflow.formats.result_tables import write_table
from rvflow.job import running
from rvflow.methods.follow_up import follow_up_tables, write_follow_up
from rvflow.methods.genes import GeneSource
from rvflow.methods.overlaps import overlapping_hits
from rvflow.methods.results import load_hits
from rvflow.phenotypes.cohort import load_cohort

with running(globals()) as job:
    tables = follow_up_tables(
        GeneSource.of(job.input, job.params.variant_filter),
        load_hits(Path(job.input.results)),
        load_cohort(Path(job.input.cohort)),
        job.threads,
    )
    for name, table in tables.items():
        write_follow_up(table, *map(Path, job.output[name]))
    write_table(Path(job.output.overlaps), overlapping_hits(tables["variants"]))
