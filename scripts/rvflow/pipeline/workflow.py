"""The plan of the workflow that Snakemake is parsing, which every rule file asks for."""

import os
import uuid
from pathlib import Path
from typing import Any

from rvflow.config.load import load_copy, read_config
from rvflow.config.schema import Config
from rvflow.pipeline.plan import Plan
from rvflow.pipeline.snakemake_internals import Run, as_workflow_error
from rvflow.runtime.errors import InputError

CONFIG_COPY = "RVFLOW_CONFIG_COPY"  # the environment variable that names it to jobs on a cluster


def plan_of(workflow: Any) -> Plan:
    """Return the validated plan for Snakemake's `workflow`. It is made at the first call."""
    with as_workflow_error():
        return Run(workflow).kept(_validated_plan)


def copy_config_for_jobs(run: Run) -> None:
    """Save the config as it was read, so that no job on a cluster sees a later edit."""
    copy = Path(".snakemake/configs", f"{uuid.uuid4().hex}.json").absolute()
    copy.parent.mkdir(exist_ok=True)
    copy.write_text(run.kept(_read_config)[1])
    os.environ[CONFIG_COPY] = str(copy)


def _validated_plan(run: Run) -> Plan:
    if run.is_main_process:
        plan = Plan(run.kept(_read_config)[0])
    else:
        plan = Plan(load_copy(Path(os.environ[CONFIG_COPY])))
    plan.validate()
    return plan


def _read_config(run: Run) -> tuple[Config, str]:
    """Return the config, and the text of the copy that its jobs read."""
    # The Snakefile that `rvflow init` writes lies beside its config, and has no rules beside it.
    in_study = not (run.snakefile_folder / "rules/setup.smk").is_file()
    # A `configfile:` directive would merge its example into the user's config.
    files = run.config_files or [Path("config.yaml" if in_study else "config/config.yaml")]
    if len(files) > 1:
        raise InputError("Give one config file. Phenotype sets can have files of their own.")
    return read_config(files[0], run.config_changes)
