from pathlib import Path

from rvflow.association.results import load_hits
from rvflow.config.settings.conditional import ConditioningSettings
from rvflow.formats.columns import PAIR
from rvflow.formats.genomes.fasta import Reference
from rvflow.hits.conditions import check_people, find_signals
from rvflow.hits.site_genotypes import SiteGenotypes
from rvflow.phenotypes.cohort import load_cohort
from rvflow.pipeline.job import running
from rvflow.programs.commands import writing_commands
from rvflow.store.genotypes import Store

with running(globals()) as job, Store(Path(job.input.store)) as store:
    settings, included = job.params.settings, load_cohort(Path(job.input.cohort)).included
    files = [[Path(path) for path in group] for group in settings["call_files"]]
    reference = Reference(Path(job.input.reference)) if job.input.reference else None
    genotypes = SiteGenotypes(store, settings["call_format"], files, reference)
    check_people(genotypes, included)
    hits = load_hits(Path(job.input.results)).drop_duplicates(PAIR)
    select = ConditioningSettings(**settings["select"])
    with writing_commands(Path(job.output.given)) as commands:
        find_signals(commands, settings["summary_statistics"], hits, genotypes, included, select)
