"""Checking the Slurm profile, and the libraries and programs that the config calls for."""

import shutil
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from rvflow.config.load import programs_of_profile, read_yaml
from rvflow.config.schema import Config
from rvflow.formats.call_formats import CALL_FORMATS
from rvflow.pipeline.check.findings import Findings
from rvflow.pipeline.plan import Plan
from rvflow.pipeline.stages.annotation import AnnotationPlan
from rvflow.pipeline.stages.whole_genome import WholeGenomePlan
from rvflow.programs.plink import find_plink
from rvflow.regenie.program import find_program
from rvflow.runtime.errors import Problems


def check_software(plan: Plan, profile: Path | None, findings: Findings) -> bool:
    """Returns whether every Python library is there."""
    programs = programs_of_profile(profile) if profile else []
    if profile:
        _check_profile(profile, findings.problems)
    has_libraries = _check_installed(plan.config, programs, findings.problems)
    if "conda" not in programs:
        for name in sorted(WholeGenomePlan(plan).programs()):
            with findings.problems.collect():
                find_program(name)
        if "vep" in AnnotationPlan(plan).sources and shutil.which("vep") is None:
            findings.risks.append(
                "vep is not on PATH, so run with `--software-deployment-method conda`."
            )
    return has_libraries


def _check_profile(folder: Path, problems: Problems) -> None:
    profile, places = read_yaml(folder / "config.yaml")
    problems.messages += [
        f"{places['__variables__', key]}: '{value}' is an example. Give your cluster's {key}, in the "
        "profile that `rvflow init` copies."
        for key, value in profile.get("__variables__", {}).items()
        if value == f"my_{key}"
    ]


def _check_installed(config: Config, programs: Sequence[str], problems: Problems) -> bool:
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
