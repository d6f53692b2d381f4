from pathlib import Path

from rvflow.config.settings.variants import VariantFilter
from rvflow.pipeline.job import optional_path, running
from rvflow.report.record import write_run_record
from rvflow.units.genes import GeneSource

with running(globals()) as job:
    write_run_record(
        Path(job.output.record),
        job.params.settings,
        Path(job.input.cohort),
        GeneSource.of(job.input, job.params.variant_filter),
        job.params.methods,
        optional_path(job.input.get("data")),
        optional_path(job.input.get("model")),
        optional_path(job.input.get("folds")),
        job.params.notes,
        Path(job.input.coverage),
        Path(job.input.results),
        VariantFilter(**job.params.widest_filter),
    )
