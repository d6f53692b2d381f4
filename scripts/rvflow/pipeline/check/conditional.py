"""Checking the inputs of conditional tests: their headers, their people and their genome build."""

import shutil
from itertools import chain
from pathlib import Path

from rvflow.formats.calls import open_calls
from rvflow.formats.genomes.builds import check_fits_fasta
from rvflow.formats.genomes.fasta import Reference
from rvflow.formats.tables.variant_tables import VariantTable
from rvflow.hits.conditions import check_people, listed_conditions, needs_build_of_genes
from rvflow.hits.site_genotypes import SiteGenotypes, check_calls_fit_fasta
from rvflow.pipeline.check.study import SetCheck, StudyCheck
from rvflow.pipeline.check.trial import MOST_GENOTYPE_MB, megabytes
from rvflow.pipeline.stages.conditional import Conditional
from rvflow.runtime.errors import InputError
from rvflow.runtime.left_out import collecting
from rvflow.store.frames import load_frame
from rvflow.store.genotypes import Store

MOST_GWAS_FILES = 30  # of a set


def check_study(study: StudyCheck) -> None:
    """Read the start of each set's summary statistics, lists and genotypes."""
    stage, problems = study.plan[Conditional], study.findings.problems
    for name, settings in stage.wanted.items():
        study.note_rows_unread(name, "conditional")
        if settings.clumps and not study.uses_conda:
            with problems.collect():
                _require_plink()
        if not all(map(Path.is_file, stage.files(name))):
            continue
        for path in chain(*settings.summary_statistics.values()):
            with problems.collect():
                VariantTable(path).p_column(settings.select.p_column)
        study.check_common_variants(str(settings.call_format), stage.calls(name))
        if settings.variants:
            with problems.collect():
                VariantTable(settings.variants).listed()
        if study.reference and settings.summary_statistics:
            _check_build(study, name, study.reference)


def check_set(check: SetCheck) -> None:
    """In a small study, look up the set's people and listed variants in the genotypes."""
    stage, trial = check.study.plan[Conditional], check.study.trial
    if not check.source or check.name not in stage.wanted:
        return
    settings, calls = stage.wanted[check.name], stage.calls(check.name)
    if megabytes(chain(*calls)) > MOST_GENOTYPE_MB:
        return
    with Store(trial.store) as store:
        genotypes = SiteGenotypes(store, settings.call_format, calls)
        check_people(genotypes, check.cohort.included)
        if settings.variants:
            genes, traits = load_frame(trial.genes, "gene table"), stage.sets[check.name].traits
            no_hits = genes[:0].assign(trait="")
            listed_conditions(settings.variants, no_hits, traits, genes, genotypes)


def _require_plink() -> None:
    if not (shutil.which("plink1.9") or shutil.which("plink")):
        raise InputError(
            "Clumping needs PLINK 1.9, as plink1.9 or plink on PATH. Install it, run with "
            "--sdm conda, or set `conditional: {select: {choose: best}}`."
        )


def _check_build(study: StudyCheck, name: str, reference: Reference) -> None:
    """Compare some of the summary statistics and of their genotypes with the FASTA."""
    stage, problems = study.plan[Conditional], study.findings.problems
    settings, calls = stage.wanted[name], stage.calls(name)
    if not needs_build_of_genes(settings.select, has_other_genotypes=bool(calls)):
        return
    paths = list(dict.fromkeys(chain(*settings.summary_statistics.values())))
    for path in paths[:: -(-len(paths) // MOST_GWAS_FILES) or 1]:
        with problems.collect(), collecting():  # the start of a file gives no count
            check_fits_fasta(path, VariantTable(path).opening(), reference)
    if calls:
        with problems.collect():
            check_calls_fit_fasta(open_calls(str(settings.call_format), calls[-1]), reference)
