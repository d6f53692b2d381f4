"""The plan of the workflow that Snakemake is parsing, which every rule file asks for."""

import os
from pathlib import Path
from typing import Any

from snakemake.exceptions import WorkflowError

from rvflow.config.load import load_copy, read_config
from rvflow.config.schema import Config
from rvflow.pipeline.plan import Plan
from rvflow.runtime.errors import InputError

CONFIG_COPY = "RVFLOW_CONFIG_COPY"  # the environment variable that names it to jobs on a cluster


def plan_of(workflow: Any) -> Plan:
    """Return the validated plan for Snakemake's `workflow`, which keeps it from the first call on."""
    if not hasattr(workflow, "rvflow_plan"):
        try:
            config, workflow.rvflow_config_copy = _config_of(workflow)
            workflow.rvflow_plan = Plan(config)
            workflow.rvflow_plan.validate()
        except InputError as error:
            raise WorkflowError(str(error)) from None
    return workflow.rvflow_plan


def _config_of(workflow: Any) -> tuple[Config, str]:
    """Return the config and, in the main process, the text of the copy that its jobs read."""
    if not workflow.is_main_process:
        # A job on a cluster must not see what was edited since the run began.
        return load_copy(Path(os.environ[CONFIG_COPY])), ""
    # The Snakefile that `rvflow init` writes lies beside its config, and has no rules of its own.
    in_study = not Path(workflow.basedir, "rules/setup.smk").is_file()
    # A `configfile:` directive would merge its example into the user's config.
    files = workflow.config_settings.configfiles or [
        "config.yaml" if in_study else "config/config.yaml"
    ]
    if len(files) > 1:
        raise WorkflowError("Give one config file. Phenotype sets can have files of their own.")
    return read_config(Path(files[0]), workflow.config_settings.config)
