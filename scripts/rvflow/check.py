"""Finding bad input in seconds, before any job is queued."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from importlib.util import find_spec
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow import outlook
from rvflow.annotate.source import Genome, open_source
from rvflow.annotate.user_tables import UserTable, check_names_are_new
from rvflow.annotation_plan import AnnotationPlan
from rvflow.call_formats import CALL_FORMATS
from rvflow.columns import BUILT_IN, DEEPSEA
from rvflow.config.load import programs_of_profile, read_yaml
from rvflow.config.schema import Config, PhenotypeSet
from rvflow.context.replication import open_study
from rvflow.context_plan import ContextPlan
from rvflow.errors import Problems
from rvflow.formats import deeprvat, deeprvat_models
from rvflow.formats.calls import open_calls, quick_check
from rvflow.formats.fasta import Reference, index_fasta
from rvflow.formats.gene_lists import read_gene_list
from rvflow.formats.gene_model import read_gene_model
from rvflow.formats.gwas_catalog import Catalog
from rvflow.formats.loco import loco_columns
from rvflow.formats.plink_clump import find_plink
from rvflow.formats.scoring_files import ScoringFile
from rvflow.formats.variant_tables import VariantTable
from rvflow.formulas import names_in
from rvflow.methods.genes import check_annotations_exist
from rvflow.model.problem import Models
from rvflow.model_plan import ModelPlan
from rvflow.phenotypes.ancestry import ancestry_probabilities, save_probabilities
from rvflow.phenotypes.cohort import Cohort
from rvflow.phenotypes.prepare import prepare_cohort
from rvflow.phenotypes.tables import Sheets
from rvflow.plan import Plan
from rvflow.predict.people import listed_scores
from rvflow.prediction_plan import PredictionPlan
from rvflow.qc.filters import filter_record
from rvflow.qc.merge import check_same_samples
from rvflow.qc.withdrawal import remaining_samples
from rvflow.regenie.program import find_program
from rvflow.settings import MODEL_FILE
from rvflow.store.genotypes import Store
from rvflow.store.records import load_record
from rvflow.whole_genome.snps import Panel
from rvflow.whole_genome_plan import WholeGenomePlan

CALLS_READ = 2_000_000  # from the start of the call files, which takes about a second
SAMPLE_IDS_READ = 3_000_000  # bounds how many of a biobank's headers are parsed
TRAIT_VALUES_HELD = 40_000_000  # at a time, which takes 2 GB: this runs on login nodes
GENE_MODEL_LINES_READ = 20_000
WARNING = "warning: "


def check_inputs(config: Config, profile: Path | None = None) -> list[str]:
    """Raise one error that lists every problem, or return what is worth knowing."""
    plan, problems = Plan(config), Problems()
    notes: list[str] = []
    programs = programs_of_profile(profile) if profile else []
    if profile:
        _check_profile(profile, problems)
    with problems.collect():
        plan.check_files_exist()
        ModelPlan(plan).check()
        WholeGenomePlan(plan).check()
    has_libraries = _check_software(config, programs, problems)
    for name in sorted(WholeGenomePlan(plan).programs()) if "conda" not in programs else []:
        with problems.collect():
            find_program(name)
    _check_conditional(plan, problems)
    _check_context(plan, problems)
    with tempfile.TemporaryDirectory() as scratch:
        reference = samples = genome = None
        if config.reference and config.reference.fasta.is_file():
            with problems.collect():
                index_fasta(config.reference.fasta, Path(scratch, "reference"))
                reference = Reference(Path(scratch, "reference"))
                if config.reference.genes.is_file():
                    model = read_gene_model(
                        config.reference.genes, reference, GENE_MODEL_LINES_READ
                    )
                    genome = Genome(reference, model.chosen)
        _check_annotations(plan, genome, problems, notes)
        if has_libraries:
            samples = _check_genotypes(plan, reference, problems, notes)
        if samples is not None:
            with problems.collect():
                samples = pd.Index(remaining_samples(samples, config.withdrawn)[0])
            _check_sets(plan, samples, Path(scratch, "ancestry.tsv"), problems, notes)
        _check_prediction(plan, samples, problems)
    problems.raise_any()
    return sorted(dict.fromkeys(notes), key=lambda note: note.startswith(WARNING))


def _check_profile(folder: Path, problems: Problems) -> None:
    profile, places = read_yaml(folder / "config.yaml")
    problems.messages += [
        f"{places['__variables__', key]}: '{value}' is an example. Give your cluster's {key}, in the "
        "profile that `rvflow init` copies."
        for key, value in profile.get("__variables__", {}).items()
        if value == f"my_{key}"
    ]


def _check_software(config: Config, programs: Sequence[str], problems: Problems) -> bool:
    libraries = []
    if call_format := config.genotypes.call_format:
        libraries.append(CALL_FORMATS[call_format].library)
    if config.ancestry and config.ancestry.reference:
        libraries.append("sklearn")
    if any(own.is_scored for own in config.phenotype_sets.values()):
        libraries += ["torch", "pytorch_lightning", "bgen"]
    absent = [name for name in libraries if find_spec(name) is None]
    problems.messages += [
        f"The Python package {name} is missing. Install rvflow again." for name in absent
    ]
    problems.messages += [
        f"The program {name} is not on PATH. Install it or load its module, or run without it."
        for name in programs
        if shutil.which(name) is None
    ]
    clumps = any(
        own.conditional and own.conditional.clumps for own in config.phenotype_sets.values()
    )
    if clumps and "conda" not in programs:
        with problems.collect():
            find_plink()
    return not absent


def _check_genotypes(
    plan: Plan, reference: Reference | None, problems: Problems, notes: list[str]
) -> pd.Index | None:
    genotypes = plan.config.genotypes
    if genotypes.call_format is None:
        with problems.collect():
            if genotypes.deeprvat and plan.genotype_files[0].is_file():
                return deeprvat.read_samples(genotypes.deeprvat)
            if genotypes.store and genotypes.store.is_file():
                with Store(genotypes.store) as store:
                    return store.samples
        return None
    present = [files for files in plan.call_files if all(map(Path.is_file, files))]
    first, step, qc, verdicts = None, 1, plan.config.qc, Counter[str]()
    for number, files in enumerate(present):
        with problems.collect():
            if number % step:
                quick_check(genotypes.call_format, files)
                continue
            reader = open_calls(genotypes.call_format, files)
            first = first or reader
            step = 1 + len(present) * len(first.samples) // SAMPLE_IDS_READ
            if reader.samples != first.samples:
                check_same_samples(first.path, first.samples, reader.path, reader.samples)
            n_records = min(200, max(1, CALLS_READ * step // (len(present) * len(first.samples))))
            if reference or genotypes.call_format == "vcf":
                everyone = np.ones(len(reader.samples), bool)
                for record in islice(reader.records(reference, qc.use_depths), n_records):
                    sites = filter_record(record, everyone, len(everyone), qc)
                    verdicts.update(site.filter for site, _, _ in sites)
    notes += [WARNING + text for text in outlook.of_qc(verdicts)]
    if step > 1:
        notes.append(f"Samples and alleles were checked in one of every {step} call files.")
    return pd.Index(first.samples) if first else None


def _check_sets(
    plan: Plan, samples: pd.Index, scratch: Path, problems: Problems, notes: list[str]
) -> None:
    ancestry_table = None
    if plan.config.ancestry:
        with problems.collect():
            if all(map(Path.is_file, plan.ancestry_files)):
                save_probabilities(
                    scratch, samples, ancestry_probabilities(samples, **plan.ancestry_settings())
                )
                ancestry_table = scratch
        if ancestry_table is None:
            return
    size = max(1, TRAIT_VALUES_HELD // len(samples))
    for name, own in plan.sets.items():
        if not all(map(Path.is_file, plan.cohort_files(name))):
            continue
        for start in range(0, len(own.traits), size):
            settings = plan.cohort_settings(name)
            settings["traits"] = own.traits[start : start + size]
            with problems.collect():
                cohort = prepare_cohort(samples, ancestry_table=ancestry_table, **settings)
                notes += [f"{name}: {line}" for line in cohort.describe()]
                warnings = [*cohort.notes, *outlook.of_cohort(own, cohort)]
                notes += [f"{WARNING}{name}: {text}" for text in warnings]
                if start == 0:
                    _check_whole_genome(WholeGenomePlan(plan), name, samples, cohort)
                del cohort


def _check_whole_genome(
    plan: WholeGenomePlan, name: str, samples: pd.Index, cohort: Cohort
) -> None:
    if name not in plan.sets or not all(map(Path.is_file, plan.files(name))):
        return
    for path in plan.loco_files(name):
        loco_columns(path, samples)
    if plan.sets[name].call_format:
        Panel.of(**plan.panel(name), samples=samples, cohort=cohort).candidates(
            plan.sets[name].snps
        )


def _check_sources(
    plan: Plan, genome: Genome | None, problems: Problems, notes: list[str]
) -> list[str]:
    """Returns the columns that the sources will give."""
    annotation, columns = AnnotationPlan(plan), list[str]()
    with problems.collect():
        annotation.check()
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
    if "vep" in annotation.sources and shutil.which("vep") is None:
        notes.append("vep is not on PATH, so run with `--software-deployment-method conda`.")
    return columns


def _check_annotations(
    plan: Plan, genome: Genome | None, problems: Problems, notes: list[str]
) -> None:
    config, known_before = plan.config, len(problems.messages)
    available = [*BUILT_IN, *_check_sources(plan, genome, problems, notes)]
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
        genome or not AnnotationPlan(plan).sources
    )
    if len(problems.messages) == known_before and all_were_read:
        for name, own in config.phenotype_sets.items():
            notes += [f"{WARNING}{name}: {text}" for text in outlook.of_annotations(own, available)]
            with problems.collect():
                check_annotations_exist(_annotations_used(own), [*available, "pos"])


def _annotations_used(own: PhenotypeSet) -> list[str]:
    formulas = [
        *own.burden_skat.masks.values(),
        *own.burden_skat.weights.values(),
        *own.staar.masks.values(),
    ]
    names = [
        *(own.deeprvat.annotations or []),
        *(own.staar.annotations or []),
        *own.monti.rbp_annotations,
        *((own.prediction and own.prediction.burdens) or []),
    ]
    if own.pretrained and (own.pretrained / MODEL_FILE).is_file():
        names += load_record(own.pretrained / MODEL_FILE, "model", Models).scaling.names
    elif own.pretrained and (own.pretrained / deeprvat_models.CONFIG).is_file():
        names += [n for n in deeprvat_models.read_input_names(own.pretrained) if n not in DEEPSEA]
    return list(dict.fromkeys([*names, *names_in(*formulas)]))


def _check_conditional(plan: Plan, problems: Problems) -> None:
    for name, own in plan.sets.items():
        if not (conditional := own.conditional) or not all(
            map(Path.is_file, plan.conditional_files(name))
        ):
            continue
        for path in chain(*conditional.summary_statistics.values()):
            with problems.collect():
                VariantTable(path).p_column(conditional.select.p_column)
        for files in plan.conditional_calls(name):
            with problems.collect():
                quick_check(str(conditional.call_format), files)
        with problems.collect():
            if conditional.variants:
                VariantTable(conditional.variants).listed()


def _check_prediction(plan: Plan, samples: pd.Index | None, problems: Problems) -> None:
    prediction = PredictionPlan(plan)
    with problems.collect():
        prediction.check()
        for name, own in prediction.sets.items():
            for path in prediction.scoring_files(name).values():
                with problems.collect():
                    ScoringFile(path)
            for files in prediction.calls(name):
                with problems.collect():
                    quick_check(str(own.polygenic_scores.call_format), files)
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
