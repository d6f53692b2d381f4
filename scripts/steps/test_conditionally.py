from pathlib import Path

from rvflow.association.engine import load_method
from rvflow.association.results import load_hits
from rvflow.hits.conditional import (
    retest_by,
    retest_scores,
    write_conditional,
    write_shared_conditional,
)
from rvflow.phenotypes.cohort import load_cohort
from rvflow.pipeline.job import running
from rvflow.units.genes import GeneSource

with running(globals()) as job:
    source = GeneSource.of(job.input, job.params.variant_filter)
    hits = load_hits(Path(job.input.results))
    retests = {
        name: retest_by(load_method(name, source, settings))
        for name, settings in job.params.methods.items()
    }
    results = write_conditional(
        Path(job.output.whole),
        hits,
        Path(job.input.conditions),
        Path(job.input.calls),
        load_cohort(Path(job.input.cohort)),
        retests | retest_scores([Path(path) for path in job.input.scores], hits),
        job.params.min_carriers,
    )
    write_shared_conditional(
        Path(job.output.table), results, Path(job.input.conditions), *map(Path, job.input.variants)
    )
