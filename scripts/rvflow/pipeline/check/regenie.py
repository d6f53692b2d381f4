"""Checking that REGENIE and plink2 can be run, where the config calls for them."""

import shutil

from rvflow.pipeline.check.study import StudyCheck
from rvflow.pipeline.stages.regenie import Regenie


def check_study(study: StudyCheck) -> None:
    """Look for the programs on PATH, unless conda brings them."""
    study.findings.problems.messages += [
        f"The program {name} is not on PATH. Install it, run with --sdm conda, or use rvflow's own "
        "methods and `whole_genome: {program: rvflow}`."
        for name in study.plan[Regenie].programs()
        if not (study.uses_conda or shutil.which(name))
    ]
