"""Checking the genotypes: the start of the call files, and all of a small cohort."""

from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.formats import deeprvat
from rvflow.formats.calls import open_calls, quick_check
from rvflow.formats.genomes.fasta import Reference, index_fasta
from rvflow.phenotypes.tables import Sheets
from rvflow.pipeline.check import outlook
from rvflow.pipeline.check.findings import Findings
from rvflow.pipeline.check.study import StudyCheck
from rvflow.pipeline.check.trial import Trial
from rvflow.pipeline.plan import Plan
from rvflow.pipeline.stages.genotypes import Genotypes
from rvflow.qc.filters import PASS, filter_record
from rvflow.qc.merge import check_same_samples
from rvflow.qc.summary import enter_removed
from rvflow.qc.withdrawal import remaining_samples
from rvflow.runtime.errors import InputError
from rvflow.runtime.left_out import collecting
from rvflow.store.genotypes import Store

CALLS_READ = 2_000_000  # from the start of the call files, which takes about a second
SAMPLE_IDS_READ = 3_000_000  # bounds how many of a biobank's headers are parsed


def check_study(study: StudyCheck) -> None:
    """Index the FASTA and read the genotypes, which gives later stages the genome and the people."""
    given, trial = study.plan.config.reference, study.trial
    if given and given.fasta.is_file():
        with study.findings.problems.collect():
            index_fasta(given.fasta, trial.reference)
            study.reference = Reference(trial.reference)
    if study.has_libraries:
        study.samples = _check_genotypes(study.plan, study.reference, trial, study.findings)


def _check_genotypes(
    plan: Plan, reference: Reference | None, trial: Trial, findings: Findings
) -> pd.Index | None:
    """Return the people whom the sets will choose from, if that much could be read."""
    samples, verdicts, problems = None, Counter[str](), findings.problems
    if plan.config.genotypes.call_format:
        with collecting():  # a reader's count of a few records is not the file's
            samples = _read_first_records(plan, reference, verdicts, findings)
    else:
        with problems.collect():
            samples = _stored_samples(plan)
    if samples is None:
        return None
    n_given = len(samples)
    findings.warnings += outlook.of_qc(verdicts)
    with problems.collect():
        samples = pd.Index(remaining_samples(samples, plan.config.withdrawn)[0])
        enter_removed("withdrawn", n_given - len(samples))
        if not problems.messages:
            trial.make_store(reference, n_given)
    if trial.store.exists():
        with Store(trial.store) as store:
            if store.n_samples < len(samples):
                _describe_matches(plan, samples, findings)
            return store.samples
    _describe_unread(verdicts, findings)
    return samples


def _describe_matches(plan: Plan, samples: pd.Index, findings: Findings) -> None:
    """The sets' counts come after QC, and so do not show whether every ID was matched."""
    if not (phenotypes := plan.config.phenotypes):
        return
    used = {
        name for settings in plan.sets.values() for name in settings.traits + settings.covariates
    }
    sheets = Sheets(phenotypes.tables, samples, phenotypes.id_column)
    with collecting(), suppress(InputError):  # the sets report the tables' faults and losses
        for column in sheets.read(sorted(used - phenotypes.derived.keys())).values():
            findings.notes.append(
                f"Before QC, {column.table.path.name} has a row for {len(column.people):,} of "
                f"{len(samples):,} genotyped people"
            )


def _describe_unread(verdicts: Counter[str], findings: Findings) -> None:
    if not (n_read := verdicts.total()):
        findings.unread.append("the genotypes' variants and calls")
        return
    findings.unread.append(
        f"the call files past their first {n_read:,} variants, so also whom QC removes"
    )
    for name in verdicts.keys() - {PASS}:
        enter_removed(name, verdicts[name], f"the first {n_read:,} variants")
    if not verdicts[PASS]:
        findings.risks.append("none of the variants that were read passes QC.")


def _stored_samples(plan: Plan) -> pd.Index | None:
    if not plan[Genotypes].genotype_files[0].is_file():
        return None
    if folder := plan.config.genotypes.deeprvat:
        return deeprvat.read_samples(folder)
    with Store(plan[Genotypes].genotype_files[0]) as store:
        return store.samples


def _read_first_records(
    plan: Plan, reference: Reference | None, verdicts: Counter[str], findings: Findings
) -> pd.Index | None:
    """Add the filter of each site that is read to `verdicts`, and return the samples."""
    call_format, qc = str(plan.config.genotypes.call_format), plan.config.qc
    present = [files for files in plan[Genotypes].call_files if all(map(Path.is_file, files))]
    first, step = None, 1
    for number, files in enumerate(present):
        with findings.problems.collect():
            if number % step:
                quick_check(call_format, files)
                continue
            reader = open_calls(call_format, files)
            first = first or reader
            step = 1 + len(present) * len(first.samples) // SAMPLE_IDS_READ
            if reader.samples != first.samples:
                check_same_samples(first.path, first.samples, reader.path, reader.samples)
            n_records = min(200, max(1, CALLS_READ * step // (len(present) * len(first.samples))))
            if reference or call_format == "vcf":
                everyone = np.ones(len(reader.samples), bool)
                for record in islice(reader.records(reference, qc.use_depths), n_records):
                    sites = filter_record(record, everyone, len(everyone), qc)
                    verdicts.update(site.filter for site, _, _ in sites)
    if step > 1:
        findings.unread.append(f"the samples and alleles of {step - 1} in every {step} call files")
    return pd.Index(first.samples) if first else None
