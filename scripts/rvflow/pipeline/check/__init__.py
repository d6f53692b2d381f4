"""Finding bad input in seconds, before any job is queued.

A stage may have a module of its name here. Its `check_study(study)` runs once, and its
`check_set(cohort_check)` for each phenotype set, both in the order of the stages.
"""

import tempfile
from pathlib import Path

from rvflow.config.schema import Config
from rvflow.pipeline.check.findings import Findings
from rvflow.pipeline.check.software import check_software
from rvflow.pipeline.check.study import StudyCheck, checks_of
from rvflow.pipeline.check.trial import Trial
from rvflow.pipeline.plan import Plan
from rvflow.runtime.left_out.account import ALL_SETS


def check_inputs(config: Config, profile: Path | None = None) -> Findings:
    """Raise one error that lists every problem, or return what is worth knowing."""
    plan, findings = Plan(config), Findings()
    with (
        tempfile.TemporaryDirectory() as scratch,
        findings.keeping_logged_warnings(),
        findings.counting(ALL_SETS),
    ):
        study = StudyCheck(plan, findings, Trial(plan, Path(scratch)))
        with findings.problems.collect():
            plan.validate()
        check_software(study, profile)
        for check in checks_of(plan, "check_study"):
            check(study)
    findings.problems.raise_any()
    return findings
