import os
import sys
import time
from pathlib import Path

ROOT = Path(str(workflow.current_basedir)).resolve().parent
# Appended, not inserted: jobs would use an installed copy even if this file did not.
sys.path.append(str(ROOT / "scripts"))

import rvflow
from rvflow.runtime.code_versions import code_version
from rvflow.config.load import load_copy, read_config
from rvflow.runtime.errors import InputError
from rvflow.pipeline.stages.deeprvat import ModelPlan
from rvflow.pipeline.plan import ANCESTRY, STORE, Plan
from rvflow.config.settings import METHOD_SETTINGS, SCORE_METHODS

if Path(rvflow.__file__).resolve().parent not in (ROOT / "scripts/rvflow", ROOT.parent):
    raise WorkflowError(f"Another copy of rvflow is installed: {rvflow.__file__}. Uninstall it.")

# The Snakefile that `rvflow init` writes includes ours.
IN_STUDY = Path(workflow.basedir).resolve() != ROOT
# No `configfile:` directive, because Snakemake would merge its example into the user's config.
config_files = workflow.config_settings.configfiles or [
    "config.yaml" if IN_STUDY else "config/config.yaml"
]
if len(config_files) > 1:
    raise WorkflowError("Give one config file. Phenotype sets can have files of their own.")
try:
    if workflow.is_main_process:
        settings, config_copy = read_config(Path(config_files[0]), workflow.config_settings.config)
    else:  # a job on a cluster, which must not see what was edited since the run began
        settings = load_copy(Path(os.environ["RVFLOW_CONFIG_COPY"]))
    plan = Plan(settings)
    plan.check_files_exist()
    models = ModelPlan(plan)
    models.check()
except InputError as error:
    raise WorkflowError(str(error)) from None
STARTED = time.time()


# Snakemake's record of what made each file then stays with the results, wherever it is started.
workdir: settings.output


wildcard_constraints:
    set=r"[^/]+",
    block=r"[^/]+",
    part=r"\d+|all",


def gene_files(wildcards):
    """What a job reads genes from."""
    frequencies = f"{wildcards.set}/work/frequencies.parquet"
    return {"store": STORE, "annotations": "annotations", "frequencies": frequencies}


def method_code(wildcards):
    """The set's methods, which `load_method` imports by name."""
    return code_version(*(f"association/methods/{name}" for name in plan.all_method_settings(wildcards.set)))


def scoring_files(wildcards):
    return gene_files(wildcards) | models.files(wildcards.set)
