from pathlib import Path

from rvflow.formats.result_tables import write_table
from rvflow.job import optional_path, running
from rvflow.methods.carrier_groups import carrier_groups, scores_of_hits
from rvflow.methods.genes import GeneSource
from rvflow.methods.results import load_hits
from rvflow.phenotypes.cohort import load_cohort
from rvflow.store.frames import save_frame

with running(globals()) as job:
    hits = load_hits(Path(job.input.results))
    scores = scores_of_hits(optional_path(job.input.scores), hits)
    source = GeneSource.of(job.input, job.params.variant_filter)
    groups = carrier_groups(source, hits, load_cohort(Path(job.input.cohort)), scores)
    write_table(Path(job.output.groups), groups)
    save_frame(Path(job.output.scores), "variant scores", scores)
