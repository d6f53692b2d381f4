"""Checking the studies, gene lists and GWAS Catalog that put hits in context."""

from pathlib import Path

from rvflow.pipeline.check.study import StudyCheck
from rvflow.pipeline.stages.context import Context
from rvflow.replication.gene_lists import read_gene_list
from rvflow.replication.gwas_catalog import Catalog
from rvflow.replication.replicated import open_study


def check_study(study: StudyCheck) -> None:
    """Read the gene lists, and the headers of the tables, which can be large."""
    stage, problems = study.plan[Context], study.findings.problems
    for name, settings in stage.wanted.items():
        study.note_rows_unread(name, "context")
        if not all(map(Path.is_file, stage.files(name))):
            continue
        for other_study in settings.studies.values():
            with problems.collect():
                list(open_study(stage.sets[name].traits, **other_study.model_dump()))
        for path in settings.gene_lists.values():
            with problems.collect():
                read_gene_list(path)
        if settings.gwas_catalog:
            with problems.collect():
                Catalog(settings.gwas_catalog.table)
