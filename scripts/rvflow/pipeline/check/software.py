"""Checking the Slurm profile, and the libraries and programs that the config calls for."""

import shutil
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from rvflow.config.load import programs_of_profile, read_yaml
from rvflow.config.schema import Config
from rvflow.formats.call_formats import CALL_FORMATS
from rvflow.pipeline.check.study import StudyCheck
from rvflow.runtime.errors import Problems


def check_software(study: StudyCheck, profile: Path | None) -> None:
    """Check the profile and the installed software, and note what later checks may rely on."""
    programs, problems = programs_of_profile(profile) if profile else [], study.findings.problems
    if profile:
        _check_profile(profile, problems)
    study.uses_conda = "conda" in programs
    study.has_libraries = _check_installed(study.plan.config, programs, problems)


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
    if any(chosen.is_scored for chosen in config.phenotype_sets.values()):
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
    return not absent
