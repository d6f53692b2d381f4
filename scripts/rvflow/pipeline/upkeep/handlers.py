"""What rvflow does as a run starts, succeeds or fails. rules/upkeep.smk calls these."""

import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rvflow.pipeline.job import failures
from rvflow.pipeline.paths import WORKFLOW
from rvflow.pipeline.snakemake_internals import Run, as_workflow_error
from rvflow.pipeline.stage import WHOLE_RUN
from rvflow.pipeline.stages.genotypes import Genotypes
from rvflow.pipeline.stages.report import Report
from rvflow.pipeline.upkeep.erasure import erase_logs, erase_personal_files
from rvflow.pipeline.upkeep.first_release import move_unfiltered_tests, record_outdated_files
from rvflow.pipeline.upkeep.guard import check_has_metadata
from rvflow.pipeline.upkeep.hooks import JobHooks, add_code_digests
from rvflow.pipeline.upkeep.outdated import OUTDATED, move_unasked, relink_fasta, spare_results
from rvflow.pipeline.upkeep.ownership import UsersInputs
from rvflow.pipeline.workflow import copy_config_for_jobs, plan_of
from rvflow.report.account import remove_table, write_account
from rvflow.runtime.errors import listing
from rvflow.runtime.lineage import Lineage


class Upkeep:
    """The upkeep of one run's output folder. Create it once all rules are defined."""

    def __init__(self, workflow: Any) -> None:
        self._run, self._plan, self._started = Run(workflow), plan_of(workflow), time.time()
        with as_workflow_error():
            check_has_metadata()
        self._run.install(JobHooks(self._run))
        if self._run.is_main_process:  # a job on a cluster decides no reruns
            add_code_digests(self._run, WORKFLOW / "rules")

    def start(self, run_logs: Iterable[str]) -> None:
        """Move outdated results aside, and erase personal files if people have withdrawn."""
        run = self._run
        copy_config_for_jobs(run)
        remove_table()
        outputs = {path for job in run.jobs() for path in job.outputs}
        due = {path for job in run.due_jobs() for path in job.outputs}
        if (reference := self._plan.config.reference) and Path(
            Genotypes.REFERENCE
        ) in outputs - due:
            relink_fasta(reference.fasta)
        record_outdated_files()
        if moved := move_unfiltered_tests():
            _say(
                f"An earlier rvflow kept results of few carriers in {listing(moved)}. Moved to "
                f"{OUTDATED.absolute() / 'per_person'}"
            )
        spare = spare_results(self._plan.sets, outputs, Path(Genotypes.STORE) in due)
        if spare and (moved := move_unasked(spare, set(run.files_behind(WHOLE_RUN)))):
            _say(f"The config no longer asks for {listing(moved)}. Moved to {OUTDATED.absolute()}")
        if unerased := erase_if_withdrawn(run, run_logs):
            _say(
                f"WARNING: The list of withdrawn people has changed. These files in {Path.cwd()} are "
                "yours or inputs of the config, and were not erased. Check them for those people:",
                *(f"  {path}" for path in unerased),
            )

    def report_success(self) -> None:
        """Write the account of what was left out, and say where the results are."""
        made = {path for job in self._run.jobs() for path in job.outputs}
        pages = made.intersection(map(Path, Report.PAGE.of_sets(self._plan.sets)))
        _say("", *write_account(made), f"\nThe results are in {Path.cwd()}")
        for page in sorted(pages):
            _say(f"Open {page.absolute()}")

    def report_failure(self) -> None:
        """Repeat the errors from the logs of the jobs that did not finish."""
        logs = [path for job in self._run.due_jobs() for path in job.logs]
        for message in failures(logs, self._started):
            _say(f"\nerror: {message}")


def erase_if_withdrawn(run: Run, run_logs: Iterable[str]) -> list[Path]:
    """Erase personal files and logs if the list of withdrawn people has changed.

    `run_logs` are Snakemake's logs of this run, which stay. Return the personal files that stay.
    """
    due = (job for job in run.due_jobs() if Path(Genotypes.WITHDRAWAL) in job.outputs)
    # That job also runs for a list that is as it was, as under --forceall or after an upgrade.
    if all(Lineage().is_made_from(Genotypes.WITHDRAWAL, job.inputs) for job in due):
        return []
    rules = {rule.name for rule in run.rules() if rule.has_log}
    # A rule that this config lacks has left its logs under the name of its step.
    rules |= {path.stem for path in WORKFLOW.glob("scripts/steps/*.py")}
    current = {Path(path).resolve() for path in run_logs}
    folders = {Path(".snakemake/log").resolve(), *(path.parent for path in current)}
    earlier = {path for folder in folders for path in folder.glob("*.snakemake.log")} - current
    erase_logs(rules, earlier, run.slurm_logs)
    return erase_personal_files(UsersInputs(run.files_behind(WHOLE_RUN)), run.is_unfinished)


def _say(*lines: str) -> None:
    print(*lines, sep="\n", file=sys.stderr)
