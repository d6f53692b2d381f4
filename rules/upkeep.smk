# What holds for every rule, and what happens around a run.
import os
import sys
import time
import uuid
from pathlib import Path

from rvflow.runtime.code_versions import version_of
from rvflow.runtime.errors import listing
from rvflow.pipeline.job import failures
from rvflow.report.account import remove_table, write_account
from rvflow.pipeline.upkeep.shell_quoting import mend_quoting
from rvflow.pipeline.upkeep.first_release import move_unfiltered_tests, record_outdated_files
from rvflow.pipeline.upkeep.outdated import OUTDATED, follow_moved_fasta, move_outdated
from rvflow.pipeline.upkeep.snakemake_hooks import erase_if_withdrawn, install_hooks
from rvflow.pipeline.workflow import CONFIG_COPY, plan_of
from rvflow.runtime.files import STORE

plan = plan_of(workflow)
STARTED = time.time()
STEPS = Path(str(workflow.current_basedir)).resolve().parent / "scripts/steps"
mend_quoting()
install_hooks(workflow)


def step_version(step):
    return lambda wildcards: version_of(STEPS / Path(step).name)


for scripted in filter(lambda each: each.script, workflow.rules):
    scripted.set_params(step_code=step_version(scripted.script))

# Without its records, Snakemake would take results of other settings for current.
if Path(STORE).exists() and not Path(".snakemake/metadata").exists():
    raise WorkflowError(
        f"{Path.cwd()} has results, but no .snakemake/ to say which settings made them. Restore that "
        "folder and .checksums/, or choose a new `output`. To keep the QC there, set "
        f"`genotypes: {{store: {Path(STORE).absolute()}}}`."
    )


onstart:
    copy = Path(".snakemake/configs", f"{uuid.uuid4().hex}.json").absolute()
    copy.parent.mkdir(exist_ok=True)
    copy.write_text(workflow.rvflow_config_copy)
    os.environ[CONFIG_COPY] = str(copy)
    remove_table()
    if plan.config.reference:
        follow_moved_fasta(workflow.dag, plan.config.reference.fasta)
    record_outdated_files()
    if moved := move_unfiltered_tests():
        print(
            f"An earlier rvflow kept results of few carriers in {listing(moved)}. Moved to "
            f"{OUTDATED.absolute() / 'per_person'}",
            file=sys.stderr,
        )
    if moved := move_outdated(workflow, plan.sets):
        print(
            f"The config no longer asks for {listing(moved)}. Moved to {OUTDATED.absolute()}",
            file=sys.stderr,
        )
    if unerased := erase_if_withdrawn(workflow, STEPS, log):
        print(
            f"WARNING: The list of withdrawn people has changed. These files in {Path.cwd()} are "
            "yours or inputs of the config, and were not erased. Check them for those people:",
            *unerased,
            sep="\n  ",
            file=sys.stderr,
        )


onsuccess:
    made = {Path(path) for job in workflow.dag.jobs for path in job.output}
    pages = sorted(path.absolute() for path in made if path.name == "report.html")
    print("", *write_account(made), sep="\n", file=sys.stderr)
    print(f"\nThe results are in {Path.cwd()}", file=sys.stderr)
    for page in pages:
        print(f"Open {page}", file=sys.stderr)


onerror:
    logs = [Path(path) for job in workflow.dag.needrun_jobs() for path in job.log]
    for message in failures(logs, STARTED):
        print(f"\nerror: {message}", file=sys.stderr)
