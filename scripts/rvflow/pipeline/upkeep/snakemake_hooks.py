"""Where rvflow changes how Snakemake removes files, decides on reruns and locks its folder.

Snakemake offers no settings for these, so this module replaces some of its methods.
"""

import sys
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from snakemake.exceptions import WorkflowError
from snakemake.io import _IOFile
from snakemake.jobs import Job
from snakemake.settings.enums import RerunTrigger

from rvflow.pipeline.upkeep.erasure import erase_logs, erase_personal_files
from rvflow.pipeline.upkeep.guard import check_are_results, check_can_replace, check_inputs_survive
from rvflow.pipeline.upkeep.outdated import planned_files
from rvflow.pipeline.upkeep.ownership import IsUnfinished, UsersInputs, claim_log
from rvflow.runtime.checksums import forget_checksums, read_record, record_checksums
from rvflow.runtime.errors import InputError
from rvflow.runtime.files import atomic
from rvflow.runtime.left_out import Tally
from rvflow.runtime.left_out.account import SHARED
from rvflow.runtime.left_out.records import save_entries
from rvflow.runtime.lineage import Lineage, describe_sources

ERASING_RULE = "erase_withdrawn"


def install_hooks(workflow: Any) -> None:
    """Call it while the Snakefile is parsed. Most hooks wait until the graph of jobs exists."""
    _guard_removal(workflow)
    if not workflow.is_main_process:
        return
    build_dag = workflow._build_dag

    def build_guarded_dag() -> None:
        _rerun_by_content(workflow)
        _record_shell_jobs(workflow.persistence)
        _release_finished_outputs(workflow.persistence)
        try:
            build_dag()
            _guard_jobs(workflow)
        except InputError as error:
            sys.exit(f"error: {error}")  # Snakemake would add a traceback

    workflow._build_dag = build_guarded_dag


def erase_if_withdrawn(workflow: Any, steps: Path, current_logs: Iterable[str]) -> list[Path]:
    """Erase personal files and logs if the list has changed. Returns the personal files that stay."""
    due = [job for job in workflow.dag.needrun_jobs() if job.rule.name == ERASING_RULE]
    # That job also runs for a list that is as it was, as under --forceall or after an upgrade.
    if all(Lineage().is_made_from(str(job.output[0]), _paths([job], "input")) for job in due):
        return []
    # A rule that this config lacks has left its logs under the name of its step.
    rules = {rule.name for rule in workflow.rules if rule.log} | {
        p.stem for p in steps.glob("*.py")
    }
    current = {Path(path).resolve() for path in current_logs}
    folders = {Path(".snakemake/log").resolve(), *(path.parent for path in current)}
    run_logs = {path for folder in folders for path in folder.glob("*.snakemake.log")} - current
    slurm_folder = getattr(workflow.executor_settings, "logdir", None)
    erase_logs(
        rules,
        run_logs,
        Path(workflow.workdir_init, slurm_folder or Path(".snakemake/slurm_logs").absolute()),
    )
    return erase_personal_files(UsersInputs(planned_files(workflow)), _unfinished_in(workflow))


@contextmanager
def _as_workflow_error() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise WorkflowError(str(error)) from None


def _paths(jobs: Iterable[Any], kind: str) -> list[Path]:
    return [Path(file) for job in jobs for file in getattr(job, kind)]


def _unfinished_in(workflow: Any) -> IsUnfinished:
    return lambda path: bool(workflow.persistence._filter_incomplete_keys([str(path)]))


def _guard_jobs(workflow: Any) -> None:
    """Check all jobs before the first starts, and each again at its own start."""
    dag, is_unfinished = workflow.dag, _unfinished_in(workflow)
    is_run = workflow.execution_settings is not None  # and not a command such as --summary
    due = list(dag.needrun_jobs()) if is_run else []

    def check(jobs: list[Any]) -> None:
        check_can_replace(_paths(jobs, "output"), _paths(jobs, "log"), is_unfinished)

    inputs = UsersInputs(str(file) for job in dag.jobs for file in job.input)
    check_inputs_survive(inputs, _paths(due, "output"))
    check_are_results(_paths(dag.jobs, "output"), is_unfinished)
    check(due)
    if is_run and workflow.execution_settings.no_hooks:
        raise InputError("--no-hooks would keep outdated and withdrawn data. Leave it out.")
    register_running = dag.register_running

    def check_and_register(jobs: Any) -> None:
        if not workflow.dryrun:
            singles = [job for given in jobs for job in (given if given.is_group() else [given])]
            with _as_workflow_error():
                check(singles)
            for log in _paths(singles, "log"):
                claim_log(log)
        register_running(jobs)

    dag.register_running = check_and_register


def _guard_removal(workflow: Any) -> None:
    """Snakemake removes a folder with all that it holds, also as `temp` or to clean up."""
    remove, remove_existing_output = _IOFile.remove, Job.remove_existing_output

    async def remove_if_made_here(file: Any, *arguments: Any, **options: Any) -> None:
        if Path(file).exists() and read_record(Path(file)):
            try:
                check_can_replace([Path(file)], [], _unfinished_in(workflow))
            except InputError as error:
                workflow.persistence.cleanup_metadata(file)  # it must not pass for current
                raise WorkflowError(str(error)) from None
        await remove(file, *arguments, **options)

    async def remove_and_forget(job: Any) -> None:
        await remove_existing_output(job)
        for output in _paths([job], "output"):
            forget_checksums(output)

    _IOFile.remove, Job.remove_existing_output = remove_if_made_here, remove_and_forget


def _rerun_by_content(workflow: Any) -> None:
    """Compare a job's inputs by content. Dates miss a replaced file, and mistake a copied one."""
    if RerunTrigger.INPUT not in workflow.rerun_triggers:
        return
    persistence, lineage = workflow.persistence, Lineage()

    async def no_outputs(_: Any) -> AsyncIterator[str]:
        for output in list[str]():
            yield output

    async def is_newer(*_: Any) -> bool:
        return False

    def input_changed(job: Any, file: Any) -> bool:
        if not lineage.record(str(file)):
            return Path(file).exists()
        lacks_settings = persistence.metadata(file) is None
        return lacks_settings or not lineage.is_made_from(str(file), _paths([job], "input"))

    _IOFile.is_newer = is_newer
    # Under the trigger `code`, no output would ever count as newer than its script.
    Job.outputs_older_than_script_or_notebook = no_outputs
    persistence._input_changed = input_changed
    persistence.has_metadata = lambda _: True  # or Snakemake would ask nothing further


def _record_shell_jobs(persistence: Any) -> None:
    """A step records its own outputs, but a job that only calls a program cannot."""
    finished = persistence.finished

    async def record_and_finish(job: Any) -> None:
        if job.is_shell:
            for output in filter(Path.exists, _paths([job], "output")):
                if not read_record(output):  # or the job failed before it removed its last result
                    save_entries([output], job.input, SHARED, Tally())
                    record_checksums(output, describe_sources(_paths([job], "input")))
        await finished(job)

    persistence.finished = record_and_finish


def _release_finished_outputs(persistence: Any) -> None:
    """Let other runs read an output as soon as its job has finished."""
    finished: Callable[[Any], Any] = persistence.finished
    locks: dict[str, str] = persistence._lockfile

    async def finish_and_release(job: Any) -> None:
        await finished(job)
        if "output" in locks and (lock := Path(locks["output"])).exists():
            held = set(lock.read_text(encoding="utf-8").splitlines()) - set(job.output)
            # On a full disk the lock stays, and the run goes on to say why its job failed.
            with suppress(OSError), atomic(lock) as draft:
                draft.write_text("".join(f"{name}\n" for name in held), encoding="utf-8")

    def unlock() -> None:
        """Snakemake's own would remove the locks of other runs too."""
        while locks:
            Path(locks.popitem()[1]).unlink(missing_ok=True)

    persistence.finished, persistence._delete_locks = finish_and_release, unlock
