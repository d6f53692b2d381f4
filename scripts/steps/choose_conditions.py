from pathlib import Path

from rvflow.association.results import load_hits
from rvflow.config.settings.conditional import ConditioningSettings
from rvflow.formats.columns import PAIR
from rvflow.hits.conditions import (
    check_people,
    gwas_conditions,
    listed_conditions,
    save_conditions,
)
from rvflow.hits.site_genotypes import SiteGenotypes
from rvflow.phenotypes.cohort import load_cohort
from rvflow.pipeline.job import optional_path, running
from rvflow.store.frames import load_frame
from rvflow.store.genotypes import Store

with running(globals()) as job, Store(Path(job.input.store)) as store:
    settings, cohort = job.params.settings, load_cohort(Path(job.input.cohort))
    files = [[Path(path) for path in group] for group in settings["call_files"]]
    genotypes = SiteGenotypes(store, settings["call_format"], files)
    check_people(genotypes, cohort.included)
    hits = load_hits(Path(job.input.results)).drop_duplicates(PAIR)
    if settings["variants"]:
        genes = load_frame(Path(job.input.genes), "gene table")
        chosen = listed_conditions(
            Path(settings["variants"]), hits, cohort.traits, genes, genotypes
        )
    else:
        select = ConditioningSettings(**settings["select"])
        signals, clumps = Path(job.input.signals), optional_path(job.input.clumps)
        chosen = gwas_conditions(
            signals, clumps, list(settings["summary_statistics"]), hits, select
        )
    save_conditions(Path(job.output.table), Path(job.output.calls), chosen, genotypes)
