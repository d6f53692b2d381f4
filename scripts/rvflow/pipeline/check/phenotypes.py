"""Checking each phenotype set's people and traits, by preparing its cohort as the run will."""

from pathlib import Path

import pandas as pd

from rvflow.association.losses import enter_people
from rvflow.phenotypes.ancestry import (
    ancestry_probabilities,
    load_probabilities,
    save_probabilities,
)
from rvflow.phenotypes.cohort import Cohort
from rvflow.phenotypes.prepare import prepare_cohort
from rvflow.pipeline.check import outlook
from rvflow.pipeline.check.study import SetCheck, StudyCheck, checks_of
from rvflow.pipeline.stages.phenotypes import Phenotypes
from rvflow.runtime.left_out import collecting
from rvflow.units.frequencies import reference_ancestry

TRAIT_VALUES_HELD = 40_000_000  # at a time, which takes 2 GB: this runs on login nodes


def check_study(study: StudyCheck) -> None:
    """Assign ancestries, prepare every set's cohort, and let the later stages check each set."""
    if (samples := study.samples) is None:
        return
    stage = study.plan[Phenotypes]
    ancestry_table = study.trial.folder / "ancestry.tsv" if stage.config.ancestry else None
    if ancestry_table:
        with study.findings.problems.collect():
            if all(map(Path.is_file, stage.ancestry_files)):
                probabilities = ancestry_probabilities(samples, **stage.ancestry_settings())
                save_probabilities(ancestry_table, samples, probabilities)
        if not ancestry_table.exists():
            return
    for name in stage.sets:
        if all(map(Path.is_file, stage.cohort_files(name))):
            _check_in_batches(study, name, samples, ancestry_table)


def _check_in_batches(
    study: StudyCheck, name: str, samples: pd.Index, ancestry_table: Path | None
) -> None:
    stage, findings, traits = study.plan[Phenotypes], study.findings, study.plan.sets[name].traits
    size, n_problems = max(1, TRAIT_VALUES_HELD // len(samples)), len(findings.problems.messages)

    def check_batch(batch: list[str], is_first: bool) -> int:
        settings = stage.cohort_settings(name)
        settings |= {"traits": batch, "allow_no_trait": batch != traits}
        cohort = prepare_cohort(samples, ancestry_table=ancestry_table, **settings)
        _describe(study, name, cohort)
        if is_first and cohort.traits:
            with findings.problems.collect():
                ancestry = None
                if ancestry_table and stage.prunes(name):
                    ancestry = load_probabilities(ancestry_table)
                    reference_ancestry(ancestry, cohort.included, stage.sets[name].pruning)
                set_check = SetCheck(study, name, samples, cohort, batch == traits, ancestry)
                for check in checks_of(study.plan, "check_set"):
                    check(set_check)
        return len(cohort.traits)

    n_fitted = 0
    for start in range(0, len(traits), size):
        with collecting() as tally, findings.problems.collect():
            n_fitted += check_batch(traits[start : start + size], is_first=not n_fitted)
        # Each batch reads the same people, but has other traits.
        findings.left_out[name].add(
            (f"{part}/{start}" if entry.unit == "trait" else part, entry)
            for part, entry in tally.by_part()
        )
    if not n_fitted and len(findings.problems.messages) == n_problems and len(traits) > size:
        findings.problems.messages.append(
            f"No trait of the set {name} can be analysed. Check a few of them to see why."
        )


def _describe(study: StudyCheck, name: str, cohort: Cohort) -> None:
    enter_people(cohort)
    study.findings.notes += [f"{name}: {line}" for line in cohort.describe()]
    warnings = [*cohort.notes, *outlook.of_cohort(study.plan.sets[name], cohort)]
    study.findings.warnings += [f"{name}: {text}" for text in warnings]
