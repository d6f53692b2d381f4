from pathlib import Path

from rvflow.job import running
from rvflow.methods.conditional import (
    retest_by,
    retest_scores,
    write_conditional,
    write_shared_conditional,
)
from rvflow.methods.engine import load_method
from rvflow.methods.genes import GeneSource
from rvflow.methods.results import load_hits
from rvflow.phenotypes.cohort import load_cohort

with running(globals()) as job:
    source = GeneSource.of(job.input, job.params.variant_filter)
    hits = load_hits(Path(job.input.results))
    retests = {
        name: retest_by(load_method(name, source, own)) for name, own in job.params.methods.items()
    }
    results = write_conditional(
        Path(job.output.whole),
        hits,
        Path(job.input.conditions),
        Path(job.input.calls),
        load_cohort(Path(job.input.cohort)),
        retests | retest_scores([Path(path) for path in job.input.scores], hits),
        job.params.min_carriers,
        job.threads,
    )
    write_shared_conditional(
        Path(job.output.table), results, Path(job.input.conditions), *map(Path, job.input.variants)
    )
