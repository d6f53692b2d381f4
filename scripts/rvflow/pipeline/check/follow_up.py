"""Checking the inputs of the stages after the gene tests. Their headers and samples are read."""

from itertools import chain
from pathlib import Path

import pandas as pd

from rvflow.formats.calls import open_calls, quick_check
from rvflow.formats.dosages import Dosages
from rvflow.formats.genomes.builds import check_fits_fasta
from rvflow.formats.genomes.fasta import Reference
from rvflow.formats.tables.variant_tables import VariantTable
from rvflow.hits.conditions import needs_build_of_genes
from rvflow.hits.site_genotypes import check_calls_fit_fasta
from rvflow.phenotypes.tables import Sheets
from rvflow.pipeline.check.findings import Findings
from rvflow.pipeline.plan import Plan
from rvflow.pipeline.stages.context import ContextPlan
from rvflow.pipeline.stages.prediction import PredictionPlan
from rvflow.predict.people import listed_scores
from rvflow.predict.scoring_files import ScoringFile
from rvflow.replication.gene_lists import read_gene_list
from rvflow.replication.gwas_catalog import Catalog
from rvflow.replication.replicated import open_study
from rvflow.runtime.errors import Problems
from rvflow.runtime.left_out import collecting

MOST_GWAS_FILES = 30  # of a set


def check_follow_up(
    plan: Plan, samples: pd.Index | None, reference: Reference | None, findings: Findings
) -> None:
    """The conditional tests, the prediction and the context of every set that has them."""
    _check_conditional(plan, samples, findings.problems)
    if reference:
        _check_builds(plan, reference, findings.problems)
    _check_prediction(plan, samples, findings.problems)
    _check_context(plan, findings.problems)
    for name, settings in plan.sets.items():
        stages = {
            "conditional": settings.conditional,
            "prediction": name in PredictionPlan(plan).sets,
            "context": name in ContextPlan(plan).sets,
        }
        findings.unread += [
            f"{name}: whether the rows of the inputs under `{key}` fit the study"
            for key, is_wanted in stages.items()
            if is_wanted
        ]


def _check_calls(
    call_format: str, calls: list[list[Path]], samples: pd.Index | None, problems: Problems
) -> None:
    """Every file must be whole. The first stands for all in whether it has the cohort's people."""
    for number, files in enumerate(calls):
        with problems.collect():
            if number == 0 and samples is not None:
                Dosages(call_format, [files]).columns(samples)
            else:
                quick_check(call_format, files)


def _check_conditional(plan: Plan, samples: pd.Index | None, problems: Problems) -> None:
    for name, own in plan.sets.items():
        if not (conditional := own.conditional) or not all(
            map(Path.is_file, plan.conditional_files(name))
        ):
            continue
        for path in chain(*conditional.summary_statistics.values()):
            with problems.collect():
                VariantTable(path).p_column(conditional.select.p_column)
        _check_calls(str(conditional.call_format), plan.conditional_calls(name), samples, problems)
        with problems.collect():
            if conditional.variants:
                VariantTable(conditional.variants).listed()


def _check_builds(plan: Plan, reference: Reference, problems: Problems) -> None:
    """Some of the summary statistics and of their genotypes are compared with the FASTA."""
    for name, settings in plan.sets.items():
        conditional, calls = settings.conditional, plan.conditional_calls(name)
        if not conditional or not conditional.summary_statistics:
            continue
        if not needs_build_of_genes(conditional.select, has_other_genotypes=bool(calls)):
            continue
        paths = list(dict.fromkeys(chain(*conditional.summary_statistics.values())))
        for path in filter(Path.is_file, paths[:: -(-len(paths) // MOST_GWAS_FILES) or 1]):
            with problems.collect(), collecting():  # the start of a file gives no count
                check_fits_fasta(path, VariantTable(path).opening(), reference)
        if calls and all(map(Path.is_file, calls[-1])):
            with problems.collect():
                check_calls_fit_fasta(
                    open_calls(str(conditional.call_format), calls[-1]), reference
                )


def _check_prediction(plan: Plan, samples: pd.Index | None, problems: Problems) -> None:
    prediction = PredictionPlan(plan)
    with problems.collect():
        prediction.check()
        for name, own in prediction.sets.items():
            for path in prediction.scoring_files(name).values():
                with problems.collect():
                    ScoringFile(path)
            if calls := prediction.calls(name):
                _check_calls(str(own.polygenic_scores.call_format), calls, samples, problems)
            if samples is not None and (columns := prediction.score_columns(name)):
                with problems.collect():
                    reading = prediction.reading_settings(name)
                    listed_scores(
                        Sheets(prediction.score_tables(name), samples, **reading), columns
                    )


def _check_context(plan: Plan, problems: Problems) -> None:
    """Of the tables, which can be large, only the headers are read."""
    context = ContextPlan(plan)
    with problems.collect():
        context.check()
        for name, own in context.sets.items():
            for study in own.studies.values():
                with problems.collect():
                    list(open_study(plan.sets[name].traits, **study.model_dump()))
            for path in own.gene_lists.values():
                with problems.collect():
                    read_gene_list(path)
            with problems.collect():
                if own.gwas_catalog:
                    Catalog(own.gwas_catalog.table)
