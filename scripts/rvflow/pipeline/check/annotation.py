"""Checking the annotation sources and tables, and the columns that the sets name."""

import shutil
from pathlib import Path

from rvflow.annotate.source import Genome, open_source
from rvflow.annotate.user_tables import UserTable, check_names_are_new
from rvflow.config.methods import METHODS
from rvflow.config.schema import PhenotypeSet
from rvflow.config.settings.deeprvat import MODEL_FILE
from rvflow.deeprvat import upstream_models as deeprvat_models
from rvflow.deepset.problem import Models
from rvflow.formats import deeprvat
from rvflow.formats.columns import BUILT_IN, DEEPSEA
from rvflow.formats.genomes.gene_model import read_gene_model
from rvflow.pipeline.check import outlook
from rvflow.pipeline.check.findings import Findings
from rvflow.pipeline.check.study import StudyCheck
from rvflow.pipeline.plan import Plan
from rvflow.pipeline.stages.annotation import Annotation
from rvflow.runtime.errors import Problems
from rvflow.runtime.left_out import collecting
from rvflow.store.records import load_record
from rvflow.units.genes import check_annotations_exist

GENE_MODEL_LINES_READ = 20_000


def check_study(study: StudyCheck) -> None:
    """Read the start of the gene model and the annotations, and annotate a small study in full."""
    plan, findings, genome = study.plan, study.findings, None
    with collecting():  # what the start of a file lacks is not the file's count
        if study.reference and (given := plan.config.reference) and given.genes.is_file():
            with findings.problems.collect():
                model = read_gene_model(given.genes, study.reference, GENE_MODEL_LINES_READ)
                genome = Genome(study.reference, model.chosen)
        _check_first_lines(plan, genome, findings)
    if "vep" in plan[Annotation].sources and not (study.uses_conda or shutil.which("vep")):
        findings.risks.append(
            "vep is not on PATH, so run with `--software-deployment-method conda`."
        )
    if not findings.problems.messages:
        with findings.problems.collect():
            study.trial.annotate()
    if plan[Annotation].is_wanted and not study.trial.annotations.exists():
        findings.unread.append(
            "the gene model and the annotations past their first lines, and which variants they match"
        )


def _check_first_lines(plan: Plan, genome: Genome | None, findings: Findings) -> None:
    """Read the start of every source and table."""
    config, problems = plan.config, findings.problems
    known_before = len(problems.messages)
    available = [*BUILT_IN, *_check_sources(plan, genome, problems)]
    if folder := config.genotypes.deeprvat:
        with problems.collect():
            if (folder / deeprvat.ANNOTATIONS).is_file():
                available += deeprvat.annotation_table(folder).columns
    for path in filter(Path.is_file, config.annotations.tables):
        with problems.collect():
            table = UserTable(path)
            check_names_are_new(path, table.names, available)
            available += table.names
            if genome:
                table.check(genome.reference)
    all_were_read = all(map(Path.is_file, config.annotations.tables)) and (
        genome or not plan[Annotation].sources
    )
    if len(problems.messages) == known_before and all_were_read:
        for name, chosen in config.phenotype_sets.items():
            findings.warnings += [
                f"{name}: {text}" for text in outlook.of_annotations(chosen, available)
            ]
            with problems.collect():
                check_annotations_exist(_annotations_used(chosen), [*available, "pos"])


def _check_sources(plan: Plan, genome: Genome | None, problems: Problems) -> list[str]:
    """Open each source, and return the columns that they will give."""
    annotation, columns = plan[Annotation], list[str]()
    for name, planned in annotation.sources.items():
        if genome and all(map(Path.exists, planned.paths)):
            with problems.collect():
                source = open_source(planned.module, genome, planned.arguments)
                source.check()
                if planned.module == "scores":
                    check_names_are_new(
                        f"annotations.{name}", list(source.columns), [*BUILT_IN, *columns]
                    )
                columns += source.columns
    return columns


def _annotations_used(chosen: PhenotypeSet) -> list[str]:
    names = [
        *(chosen.deeprvat.annotations or []),
        *(name for method in METHODS.values() for name in method.annotations_named(chosen)),
        *((chosen.prediction and chosen.prediction.burdens) or []),
    ]
    if chosen.pretrained and (chosen.pretrained / MODEL_FILE).is_file():
        names += load_record(chosen.pretrained / MODEL_FILE, "model", Models).scaling.names
    elif chosen.pretrained and (chosen.pretrained / deeprvat_models.CONFIG).is_file():
        names += [
            n for n in deeprvat_models.read_input_names(chosen.pretrained) if n not in DEEPSEA
        ]
    return list(dict.fromkeys(names))
