# Finds the library, reads the config and enters the output folder.
import sys
from pathlib import Path

ROOT = Path(str(workflow.current_basedir)).resolve().parent
# Appended, not inserted: jobs would use an installed copy even if this file did not.
sys.path.append(str(ROOT / "scripts"))

import rvflow
from rvflow.pipeline.workflow import plan_of

if Path(rvflow.__file__).resolve().parent not in (ROOT / "scripts/rvflow", ROOT.parent):
    raise WorkflowError(f"Another copy of rvflow is installed: {rvflow.__file__}. Uninstall it.")


# Snakemake's record of what made each file then stays with the results, wherever it is started.
workdir: plan_of(workflow).config.output


wildcard_constraints:
    set=r"[^/]+",
    block=r"[^/]+",
    part=r"\d+|all",
