"""What the checks of one stage hand on to those of later stages."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from rvflow.formats.calls import quick_check
from rvflow.formats.dosages import Dosages
from rvflow.formats.genomes.fasta import Reference
from rvflow.phenotypes.cohort import Cohort
from rvflow.pipeline.check.findings import Findings
from rvflow.pipeline.check.trial import Trial
from rvflow.pipeline.plan import Plan
from rvflow.units.genes import GeneSource


@dataclass
class StudyCheck:
    """The state of `rvflow check`. What could not be read stays None."""

    plan: Plan
    findings: Findings
    trial: Trial
    uses_conda: bool = False
    has_libraries: bool = False
    reference: Reference | None = None
    samples: pd.Index | None = None  # the people whom the sets will choose from

    def check_common_variants(self, call_format: str, calls: list[list[Path]]) -> None:
        """Check that every genotype file is whole, and that the first has the cohort's people."""
        for number, files in enumerate(calls):
            with self.findings.problems.collect():
                if number == 0 and self.samples is not None:
                    Dosages(call_format, [files]).columns(self.samples)
                else:
                    quick_check(call_format, files)

    def note_rows_unread(self, name: str, key: str) -> None:
        """Record that only the headers of a set's inputs under this config key were read."""
        self.findings.unread.append(
            f"{name}: whether the rows of the inputs under `{key}` fit the study"
        )


@dataclass
class SetCheck:
    """One phenotype set, with the cohort of its first batch of traits."""

    study: StudyCheck
    name: str
    samples: pd.Index
    cohort: Cohort
    has_all_traits: bool
    ancestry: pd.DataFrame | None  # each person's probabilities, if the set prunes variants by them
    source: GeneSource | None = None  # its genes, if the study is small enough to be tried in full


def checks_of(plan: Plan, function: str) -> Iterator[Callable[[Any], None]]:
    """Yield the function of this name from the check module of each stage that has one."""
    modules = (f"{__package__}.{stage.name}" for stage in plan.stages)
    for module in map(import_module, filter(find_spec, modules)):
        if check := getattr(module, function, None):
            yield check
