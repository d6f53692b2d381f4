"""What rvflow checks and records around each job, and how it decides that a job must run again."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from rvflow.pipeline.snakemake_internals import IsStale, Job, Run
from rvflow.pipeline.upkeep.guard import check_are_results, check_can_replace, check_inputs_survive
from rvflow.pipeline.upkeep.ownership import UsersInputs, claim_log
from rvflow.runtime.checksums import forget_checksums, read_record, record_checksums
from rvflow.runtime.code_versions import digest_of_text, version_of
from rvflow.runtime.errors import InputError
from rvflow.runtime.left_out import Tally
from rvflow.runtime.left_out.account import ALL_SETS
from rvflow.runtime.left_out.records import save_entries
from rvflow.runtime.lineage import Lineage, describe_sources


def add_code_digests(run: Run, folder: Path) -> None:
    """Give each rule from this folder a param that changes with its script or shell command."""
    for rule in (rule for rule in run.rules() if rule.folder == folder.resolve()):
        if rule.script:
            run.add_param(rule.name, "step_code", partial(version_of, rule.folder / rule.script))
        elif rule.shell:
            run.add_param(rule.name, "step_code", partial(digest_of_text, rule.shell))


class JobHooks:
    """The `Hooks` that keep Snakemake from the user's files, and rerun jobs by content."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def staleness_test(self) -> IsStale:
        lineage = Lineage()

        # Dates miss a replaced file, and mistake a copied one for a new one.
        def is_stale(output: Path, inputs: list[Path], has_settings: bool) -> bool:
            if not lineage.record(str(output)):
                return output.exists()
            return not (has_settings and lineage.is_made_from(str(output), inputs))

        return is_stale

    def check_graph(self) -> None:
        run = self._run
        jobs, due = run.jobs(), run.due_jobs() if run.starts_jobs else []
        inputs = UsersInputs(path for job in jobs for path in job.inputs)
        check_inputs_survive(inputs, [path for job in due for path in job.outputs])
        check_are_results([path for job in jobs for path in job.outputs], run.is_unfinished)
        self._check_room_for(due)
        if run.skips_handlers:
            raise InputError("--no-hooks would keep outdated and withdrawn data. Leave it out.")

    def start_jobs(self, jobs: Sequence[Job]) -> None:
        self._check_room_for(jobs)  # again, as a user may have saved a file since the run began
        for job in jobs:
            for log in job.logs:
                claim_log(log)

    def check_removal(self, path: Path) -> None:
        if path.exists() and read_record(path):
            check_can_replace([path], [], self._run.is_unfinished)

    def forget_outputs(self, job: Job) -> None:
        for output in job.outputs:
            forget_checksums(output)

    def finish_shell_job(self, job: Job) -> None:
        """Record the outputs of a job that only calls a program. A step records its outputs itself."""
        for output in filter(Path.exists, job.outputs):
            if not read_record(output):  # or the job failed before it removed its last result
                save_entries([output], map(str, job.inputs), ALL_SETS, Tally())
                record_checksums(output, describe_sources(job.inputs))

    def _check_room_for(self, jobs: Sequence[Job]) -> None:
        outputs = [path for job in jobs for path in job.outputs]
        logs = [path for job in jobs for path in job.logs]
        check_can_replace(outputs, logs, self._run.is_unfinished)
