"""Finding bad input in seconds, before any job is queued."""

import tempfile
from itertools import islice
from pathlib import Path

import pandas as pd

from rvflow.annotate.user_tables import UserTable
from rvflow.columns import BUILT_IN
from rvflow.config.schema import Config
from rvflow.errors import Problems
from rvflow.formats import deeprvat
from rvflow.formats.fasta import Reference, index_fasta
from rvflow.formats.gene_model import read_gene_model
from rvflow.formats.vcf import VcfReader
from rvflow.methods.genes import check_annotations_exist
from rvflow.phenotypes.cohort import prepare_cohort
from rvflow.plan import Plan
from rvflow.qc.block import checked_records
from rvflow.qc.join import check_same_samples
from rvflow.store.genotypes import Store

RECORDS_READ = 200  # over all call files, but at least one from each
GENE_MODEL_LINES_READ = 20_000


def check_inputs(config: Config) -> list[str]:
    """Raise one error that lists every problem, or return what is worth knowing."""
    plan, problems, notes = Plan(config), Problems(), []
    with problems.collect():
        plan.check_files_exist()
    with tempfile.TemporaryDirectory() as scratch:
        reference = None
        if config.reference and config.reference.fasta.is_file():
            with problems.collect():
                index_fasta(config.reference.fasta, Path(scratch, "reference"))
                reference = Reference(Path(scratch, "reference"))
                if config.reference.genes.is_file():
                    read_gene_model(config.reference.genes, reference, GENE_MODEL_LINES_READ)
        samples = _check_genotypes(plan, reference, problems)
    _check_annotations(config, problems)
    tables = config.phenotypes.tables if config.phenotypes else []
    if samples is not None and all(path.is_file() for path in tables):
        for name in plan.sets:
            with problems.collect():
                cohort = prepare_cohort(samples, tables, **plan.cohort_settings(name))
                notes += [f"{name}: {note}" for note in [*cohort.notes, *cohort.describe_traits()]]
    problems.raise_any()
    return notes


def _check_genotypes(
    plan: Plan, reference: Reference | None, problems: Problems
) -> pd.Index | None:
    genotypes = plan.config.genotypes
    if all(path.is_file() for path in plan.genotype_files):
        with problems.collect():
            if genotypes.deeprvat:
                return deeprvat.read_samples(genotypes.deeprvat)
            if genotypes.store:
                with Store(genotypes.store) as store:
                    return store.samples
    first = None
    for path in filter(Path.is_file, genotypes.vcf):
        with problems.collect():
            reader = VcfReader(path, plan.config.qc.use_depths)
            first = first or reader
            if reader.samples != first.samples:
                check_same_samples(first.path, first.samples, path, reader.samples)
            records = checked_records(reader, reference) if reference else iter(reader)
            for _ in islice(records, max(1, RECORDS_READ // len(genotypes.vcf))):
                pass
    return pd.Index(first.samples) if first else None


def _check_annotations(config: Config, problems: Problems) -> None:
    known_before = len(problems.messages)
    available = list(BUILT_IN)
    if folder := config.genotypes.deeprvat:
        with problems.collect():
            if (folder / deeprvat.ANNOTATIONS).is_file():
                available += deeprvat.annotation_table(folder).columns
    for path in filter(Path.is_file, config.annotations.tables):
        with problems.collect():
            table = UserTable(path)
            table.check_names_are_new(available)
            available += table.names
    if len(problems.messages) == known_before and all(map(Path.is_file, config.annotations.tables)):
        for own in config.phenotype_sets.values():
            with problems.collect():
                check_annotations_exist(own.deeprvat.annotations or [], available)
