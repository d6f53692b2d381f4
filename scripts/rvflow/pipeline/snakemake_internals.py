"""All use of Snakemake's internals. The rest of rvflow sees only plain paths and names.

Snakemake has no settings for how it removes files, decides on reruns and locks its folder, so this
module replaces some of its methods. tests/pipeline/test_snakemake_internals.py fails if anything
that is read or replaced here changes.
"""

import shlex
import sys
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from snakemake import jobs as snakemake_jobs
from snakemake.exceptions import WorkflowError, print_exception
from snakemake.io import _IOFile
from snakemake.settings.enums import RerunTrigger
from snakemake_interface_executor_plugins import utils as executor_utils

from rvflow.runtime.errors import InputError
from rvflow.runtime.files import atomic


class Job(NamedTuple):
    """One job of a run. Its paths start at the output folder, except those of the user's files."""

    rule: str
    inputs: list[Path]
    outputs: list[Path]
    logs: list[Path]


class Rule(NamedTuple):
    """One rule of the workflow."""

    name: str
    folder: Path  # of its rule file
    script: str | None  # a path from that folder
    shell: str | None
    has_log: bool


# Takes an output, its job's inputs, and whether Snakemake has kept the settings that made it.
IsStale = Callable[[Path, list[Path], bool], bool]


class Hooks(Protocol):
    """What rvflow does at moments for which Snakemake has no handler. An InputError stops the run."""

    def staleness_test(self) -> IsStale:
        """Return the test that replaces Snakemake's comparison of dates, for one graph of jobs."""

    def check_graph(self) -> None:
        """Check the graph of jobs, before the first job starts."""

    def start_jobs(self, jobs: Sequence[Job]) -> None:
        """Prepare for jobs that are about to start."""

    def check_removal(self, path: Path) -> None:
        """Check a path that Snakemake is about to remove with all that it holds."""

    def forget_outputs(self, job: Job) -> None:
        """Note that a job's earlier outputs have been removed."""

    def finish_shell_job(self, job: Job) -> None:
        """Note that a job with a shell command has ended, whether or not it succeeded."""


class Run:
    """A view of the `workflow` object that Snakemake gives a Snakefile."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        # False in the process that parses the Snakefile again to run one job on a cluster.
        self.is_main_process: bool = workflow.is_main_process
        self.snakefile_folder = Path(workflow.basedir)
        self.config_files = list(map(Path, workflow.config_settings.configfiles))
        self.config_changes: dict[str, Any] = workflow.config_settings.config  # from --config

    def kept[Value](self, make: Callable[[Run], Value]) -> Value:
        """Return `make(self)`, which is computed once for each workflow."""
        values = vars(self._workflow).setdefault("rvflow_values", {})
        if make not in values:
            values[make] = make(self)
        return values[make]

    def rules(self) -> Iterator[Rule]:
        """Yield the rules that are defined so far."""
        for rule in self._workflow.rules:
            folder = Path(str(rule.basedir)).resolve()
            yield Rule(rule.name, folder, rule.script, rule.shellcmd, bool(rule.log))

    def add_param(self, rule: str, name: str, value: Callable[[], str]) -> None:
        """Give a rule one more param, which is computed only if the rule has jobs."""
        self._workflow.get_rule(rule).set_params(**{name: lambda wildcards: value()})

    @property
    def starts_jobs(self) -> bool:
        """Whether this is a run or a dry run, and not a command such as --summary."""
        return self._workflow.execution_settings is not None

    @property
    def skips_handlers(self) -> bool:
        """Whether --no-hooks turns off `onstart`, `onsuccess` and `onerror`."""
        return self.starts_jobs and self._workflow.execution_settings.no_hooks

    @property
    def slurm_logs(self) -> Path:
        """The folder in which the Slurm executor keeps the logs of jobs."""
        chosen = getattr(self._workflow.executor_settings, "logdir", None)
        return Path(self._workflow.workdir_init, chosen or Path(".snakemake/slurm_logs").absolute())

    def jobs(self) -> list[Job]:
        """Return all jobs behind this run's targets, including those that are up to date."""
        return list(map(_plain, self._workflow.dag.jobs))

    def due_jobs(self) -> list[Job]:
        """Return the jobs that must run and have not finished."""
        return list(map(_plain, self._workflow.dag.needrun_jobs()))

    def files_behind(self, target: str) -> Iterator[str]:
        """Yield the inputs and outputs of all jobs behind a rule, whatever this run's targets are."""
        jobs: list[tuple[Any, dict[str, str]]] = [(self._workflow.get_rule(target), {})]
        seen: set[str] = set()
        while jobs:
            rule, wildcards = jobs.pop()
            inputs = set(rule.expand_input(wildcards)[0]) - seen
            seen |= inputs
            yield from map(str, [*inputs, *rule.expand_output(wildcards)[0]])
            for file in inputs:
                if not Path(file).is_absolute():
                    makers = self._workflow.dag.output_index.match_producers(file)
                    jobs += [(maker, maker.get_wildcards(file)) for maker in makers]

    def is_unfinished(self, path: Path) -> bool:
        """Return whether a job had begun to write this path when its run was killed."""
        return bool(self._workflow.persistence._filter_incomplete_keys([str(path)]))

    def install(self, hooks: Hooks) -> None:
        """Make Snakemake call the hooks. Call this while the Snakefile is parsed."""
        workflow = self._workflow
        executor_utils.format_cli_value = _format_for_shell
        _hook_removal(workflow, hooks)
        if not self.is_main_process:
            return
        build_dag = workflow._build_dag

        def build_hooked_dag() -> None:
            if RerunTrigger.INPUT in workflow.rerun_triggers:
                _rerun_by_content(workflow.persistence, hooks.staleness_test())
            _hook_ends(workflow.persistence, hooks)
            try:
                build_dag()
                hooks.check_graph()
            except InputError as error:
                sys.exit(f"error: {error}")  # Snakemake would add a traceback
            if not workflow.dryrun:
                _hook_starts(workflow.dag, hooks)

        workflow._build_dag = build_hooked_dag


def run_snakemake(options: list[str], output: Path) -> bool:
    """Run Snakemake's command line in this process, and return whether it succeeded."""
    from snakemake.cli import args_to_api, parse_args

    try:
        parser, given = parse_args(options)
        # Snakemake opens its log before the Snakefile moves it to `output`, which --config may
        # change. A profile can set that option too.
        if not (given.config or given.directory):
            given.directory = output
        return args_to_api(given, parser)
    except Exception as error:
        print_exception(error)
        return False


@contextmanager
def as_workflow_error() -> Iterator[None]:
    """Raise an InputError again as the kind of error that Snakemake prints without a traceback."""
    try:
        yield
    except InputError as error:
        raise WorkflowError(str(error)) from None


def _plain(job: Any) -> Job:
    return Job(job.rule.name, _paths(job.input), _paths(job.output), _paths(job.log))


def _paths(files: Iterable[str]) -> list[Path]:
    return list(map(Path, files))


_format_value = executor_utils.format_cli_value


def _format_for_shell(value: Any, quote: bool = False, base64_encode: bool = False) -> str:
    """Quote a path for a cluster job's shell. Snakemake's `repr` breaks on `Ann's $tudy`."""
    if isinstance(value, str) and value.startswith("/") and quote and not base64_encode:
        return shlex.quote(str(value))
    return _format_value(value, quote, base64_encode)


def _hook_removal(workflow: Any, hooks: Hooks) -> None:
    """Snakemake removes outputs before a job, after a failure, and when they are temporary."""
    remove, remove_existing_output = _IOFile.remove, snakemake_jobs.Job.remove_existing_output

    async def check_and_remove(file: Any, *arguments: Any, **options: Any) -> None:
        try:
            hooks.check_removal(Path(file))
        except InputError as error:
            workflow.persistence.cleanup_metadata(file)  # it must not pass for current
            raise WorkflowError(str(error)) from None
        await remove(file, *arguments, **options)

    async def remove_and_forget(job: Any) -> None:
        await remove_existing_output(job)
        hooks.forget_outputs(_plain(job))

    _IOFile.remove = check_and_remove
    snakemake_jobs.Job.remove_existing_output = remove_and_forget


def _rerun_by_content(persistence: Any, is_stale: IsStale) -> None:
    """Turn off Snakemake's comparisons of dates, and let `is_stale` judge the inputs instead."""

    async def no_outputs(_: Any) -> AsyncIterator[str]:
        for output in list[str]():
            yield output

    async def is_newer(*_: Any) -> bool:
        return False

    def input_changed(job: Any, file: Any) -> bool:
        return is_stale(Path(file), _paths(job.input), persistence.metadata(file) is not None)

    _IOFile.is_newer = is_newer
    # Under the trigger `code`, no output would ever count as newer than its script.
    snakemake_jobs.Job.outputs_older_than_script_or_notebook = no_outputs
    persistence._input_changed = input_changed
    persistence.has_metadata = lambda _: True  # or Snakemake would ask nothing further


def _hook_starts(dag: Any, hooks: Hooks) -> None:
    register_running = dag.register_running

    def start_and_register(jobs: Any) -> None:
        singles = (job for given in jobs for job in (given if given.is_group() else [given]))
        with as_workflow_error():
            hooks.start_jobs(list(map(_plain, singles)))
        register_running(jobs)

    dag.register_running = start_and_register


def _hook_ends(persistence: Any, hooks: Hooks) -> None:
    """Also unlock each output as its job ends, so that other runs can read it."""
    finished = persistence.finished
    locks: dict[str, str] = persistence._lockfile

    async def finish_and_release(job: Any) -> None:
        if job.is_shell:
            hooks.finish_shell_job(_plain(job))
        await finished(job)
        if "output" in locks and (lock := Path(locks["output"])).exists():
            held = set(lock.read_text(encoding="utf-8").splitlines()) - set(job.output)
            # On a full disk the lock stays, and the run goes on to say why its job failed.
            with suppress(OSError), atomic(lock) as draft:
                draft.write_text("".join(f"{name}\n" for name in held), encoding="utf-8")

    def unlock() -> None:
        """Remove this run's locks. Snakemake's method would remove those of other runs too."""
        while locks:
            Path(locks.popitem()[1]).unlink(missing_ok=True)

    persistence.finished, persistence._delete_locks = finish_and_release, unlock
