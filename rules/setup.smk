import sys
import time
from pathlib import Path

ROOT = Path(workflow.basedir).resolve()
# Appended, not inserted: jobs would use an installed copy even if this file did not.
sys.path.append(str(ROOT / "scripts"))

import rvflow
from rvflow.config.load import load_config
from rvflow.errors import InputError
from rvflow.model_plan import ModelPlan
from rvflow.plan import ANCESTRY, ENGINE, STORE, Plan, code_version, errors_in_logs, fingerprint
from rvflow.settings import METHOD_SETTINGS, SCORE_METHODS

if Path(rvflow.__file__).resolve().parent not in (ROOT / "scripts/rvflow", ROOT.parent):
    raise WorkflowError(f"Another copy of rvflow is installed: {rvflow.__file__}. Uninstall it.")

# No `configfile:` directive, because Snakemake would merge its example into the user's config.
config_files = workflow.config_settings.configfiles or ["config/config.yaml"]
if len(config_files) > 1:
    raise WorkflowError("Give one config file. Phenotype sets can have files of their own.")
try:
    settings = load_config(Path(config_files[0]), workflow.config_settings.config)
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


onerror:
    for message in errors_in_logs(Path("logs"), STARTED):
        print(f"\nerror: {message}", file=sys.stderr)


def gene_files(wildcards):
    """What a job reads genes from."""
    frequencies = f"{wildcards.set}/work/frequencies.parquet"
    return {"store": STORE, "annotations": "annotations", "frequencies": frequencies}


def scoring_files(wildcards):
    return gene_files(wildcards) | models.files(wildcards.set)


def growing(amount):
    """A resource that grows with each retry."""
    return lambda wildcards, attempt: int(amount * attempt)
