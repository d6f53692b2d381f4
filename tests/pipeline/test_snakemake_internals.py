"""The parts of Snakemake that pipeline/snakemake_internals.py relies on are still as it expects.

If one of these tests fails after an upgrade of Snakemake, read Snakemake's change and mend that
module before you edit the expectation.
"""

import ast
import inspect
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import snakemake
from snakemake import cli, exceptions
from snakemake.dag import DAG
from snakemake.io import _IOFile
from snakemake.jobs import GroupJob, Job
from snakemake.output_index import OutputIndex
from snakemake.persistence.file import FilePersistence
from snakemake.rules import Rule
from snakemake.workflow import Workflow
from snakemake_executor_plugin_slurm import ExecutorSettings
from snakemake_interface_executor_plugins import utils

from helpers import ROOT
from rvflow.pipeline import snakemake_internals

REPLACED = {
    (Workflow, "_build_dag"): "(self)",
    (DAG, "register_running"): "(self, jobs)",
    (Job, "remove_existing_output"): "async (self)",
    (Job, "outputs_older_than_script_or_notebook"): "async generator (self)",
    (_IOFile, "remove"): "async (self, remove_non_empty_dir=, only_local=)",
    (_IOFile, "is_newer"): "async (self, time)",
    (FilePersistence, "finished"): "async (self, job)",
    (FilePersistence, "has_metadata"): "(self, job)",
    (FilePersistence, "_input_changed"): "(self, job, file=)",
    (FilePersistence, "_delete_locks"): "(self)",
    (utils, "format_cli_value"): "(value, quote=, base64_encode=)",
}
CALLED = {
    (Workflow, "get_rule"): "(self, name)",
    (DAG, "needrun_jobs"): "(self, exclude_finished=)",
    (GroupJob, "is_group"): "(self)",
    (GroupJob, "__iter__"): "(self)",
    (OutputIndex, "match_producers"): "(self, targetfile)",
    (Rule, "expand_input"): "(self, wildcards, groupid=)",
    (Rule, "expand_output"): "(self, wildcards)",
    (Rule, "get_wildcards"): "(self, requested_output, wildcards_dict=)",
    (Rule, "set_params"): "(self, *params, **kwparams)",
    (FilePersistence, "metadata"): "(self, target)",
    (FilePersistence, "cleanup_metadata"): "(self, target)",
    (FilePersistence, "_filter_incomplete_keys"): "(self, keys)",
    (cli, "parse_args"): "(argv)",
    (cli, "args_to_api"): "(args, parser)",
    (exceptions, "print_exception"): "(ex, linemaps=)",
}
# It reads every attribute that the module reads, and notes each call of a hook.
SNAKEFILE = """
import json
from pathlib import Path

from rvflow.pipeline.snakemake_internals import Run

view, events = Run(workflow), []

def note(*event):
    with open("events.jsonl", "a") as file:
        print(json.dumps(event, default=str), file=file)

class Hooks:
    def staleness_test(self):
        return lambda *given: note("is_stale", *given) or False
    def check_graph(self):
        note("graph", sorted(view.jobs()), sorted(job.rule for job in view.due_jobs()))
    def start_jobs(self, jobs):
        note("start", [job.rule for job in jobs], locked())
    def check_removal(self, path):
        note("removal", path)
    def forget_outputs(self, job):
        note("forget", job.rule)
    def finish_shell_job(self, job):
        note("finish", job.rule, view.is_unfinished(Path("killed")))

def locked():
    return sorted(Path(".snakemake/locks/0.output.lock").read_text().split())

rule all:
    input: "second.a"

rule first:
    output: "first.{x}"
    log: "{x}.log"
    shell: "echo {params.added} > {output}"

rule second:
    input: "first.{x}"
    output: "second.{x}"
    shell: "cp {input} {output}"

view.install(Hooks())
view.add_param("first", "added", lambda: "given")
note("parsed", view.is_main_process, view.snakefile_folder, view.config_files, view.config_changes)
note("folder", str(workflow.current_basedir))  # rules/setup.smk finds the library with this
note("rules", list(view.rules())[1], view.kept(id) == Run(workflow).kept(id))

onstart:
    note("onstart", view.starts_jobs, view.skips_handlers, view.slurm_logs)
    note("files", sorted(set(view.files_behind("all"))))
    Path(".snakemake/locks/other.lock").touch()
"""
# Snakemake names its mark of an unfinished output by the path in Base64.
KILLED_MARK = ".snakemake/incomplete/a2lsbGVk"


def shape_of(function):
    """Describe a signature without its annotations and default values."""
    kind = "async " * inspect.iscoroutinefunction(function)
    kind += "async generator " * inspect.isasyncgenfunction(function)
    stars = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**"}
    parameters = (
        stars.get(p.kind.name, "") + p.name + "=" * (p.default is not p.empty)
        for p in inspect.signature(function).parameters.values()
    )
    return f"{kind}({', '.join(parameters)})"


def test_signatures_are_as_expected():
    expected = REPLACED | CALLED
    assert {key: shape_of(getattr(*key)) for key in expected} == expected
    assert "logdir" in ExecutorSettings.__dataclass_fields__


def test_snakemake_still_uses_all_that_is_replaced():
    files = [*Path(snakemake.__file__).parent.rglob("*.py"), Path(utils.__file__)]
    source = "\n".join(path.read_text() for path in files)
    unused = [name for _, name in REPLACED if not re.search(rf"(?<!def )\b{name}\b[(,]", source)]
    assert not unused


def test_every_replacement_is_listed_here():
    assigned = {
        node.attr
        for node in ast.walk(ast.parse(inspect.getsource(snakemake_internals)))
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        if getattr(node.value, "id", None) not in ("self", "given")
    }
    assert assigned == {name for _, name in REPLACED}


def test_no_other_file_reaches_into_snakemake():
    """Rule files and steps are beyond the import contracts, and no contract sees an attribute."""
    reach = re.compile(r"(?m)^\s*(?:from|import) snakemake\S*|(?<![\w./-])_?workflow\.\w+")
    files = [*ROOT.glob("scripts/**/*.py"), *ROOT.glob("rules/*.smk"), ROOT / "Snakefile"]
    found = {
        (path.name, use)
        for path in files
        if path.name != "snakemake_internals.py"
        for use in reach.findall(path.read_text())
    }
    assert found == {
        ("Snakefile", "from snakemake.utils"),
        ("setup.smk", "workflow.current_basedir"),
    }


def test_a_path_reaches_a_cluster_jobs_shell_whole(monkeypatch):
    monkeypatch.setattr(utils, "format_cli_value", snakemake_internals._format_for_shell)
    path = "/data/Ann's $tudy"
    assert utils.format_cli_arg("--directory", path) == f"--directory {shlex.quote(path)}"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The folder, and the events of a first run and of one after an input got a later date."""
    folder = tmp_path_factory.mktemp("internals").resolve()
    (folder / "Snakefile").write_text(SNAKEFILE)
    (folder / "config.yaml").write_text("a: 1")
    (folder / KILLED_MARK).parent.mkdir(parents=True)
    (folder / KILLED_MARK).write_text("{}")
    options = ["--cores", "1", "--configfile", "config.yaml", "--scheduler", "greedy", "-C", "bb=2"]
    code = (
        "from rvflow.pipeline.snakemake_internals import run_snakemake\n"
        f"assert run_snakemake({options}, None)"
    )

    def run():
        done = subprocess.run(
            [sys.executable, "-c", code], cwd=folder, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        lines = (folder / "events.jsonl").read_text().splitlines()
        (folder / "events.jsonl").unlink()
        return list(map(json.loads, lines))

    first = run()
    (folder / "first.a").write_text("edited")
    return folder, first, run()


def test_a_run_shows_its_settings_rules_and_jobs(runs):
    folder, events, _ = runs
    said = {name: values for name, *values in events}
    assert said["parsed"] == [True, str(folder), [str(folder / "config.yaml")], {"bb": 2}]
    assert said["folder"] == [str(folder)]
    shell = "echo {params.added} > {output}"
    assert said["rules"] == [["first", str(folder), None, shell, True], True]
    assert said["graph"][0] == [
        ["all", ["second.a"], [], []],
        ["first", [], ["first.a"], ["a.log"]],
        ["second", ["first.a"], ["second.a"], []],
    ]
    assert said["onstart"] == [True, False, str(folder / ".snakemake/slurm_logs")]
    assert said["files"] == [["first.a", "second.a"]]
    assert (folder / "second.a").read_text() == "given\n"


def test_snakemake_calls_the_hooks_around_each_job_and_keeps_other_locks(runs):
    folder, events, _ = runs
    around_jobs = [e for e in events if e[0] in ("start", "removal", "forget", "finish")]
    assert around_jobs[:8] == [
        ["start", ["first"], ["first.a", "second.a"]],
        ["removal", "first.a"],
        ["removal", "a.log"],
        ["forget", "first"],
        ["finish", "first", True],
        ["start", ["second"], ["second.a"]],
        ["removal", "second.a"],
        ["forget", "second"],
    ]
    assert [path.name for path in folder.glob(".snakemake/locks/*")] == ["other.lock"]


def test_the_hook_alone_judges_a_jobs_inputs(runs):
    *_, events = runs
    assert ["is_stale", "second.a", ["first.a"], True] in events
    assert [event[2] for event in events if event[0] == "graph"] == [[]]
