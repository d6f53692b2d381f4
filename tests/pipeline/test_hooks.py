"""Reruns and erasure, in a workflow of small jobs around an outside program."""

import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow
SNAKEFILE = """
from pathlib import Path

from rvflow.runtime.left_out.records import account_of
from rvflow.programs.commands import call_of
from rvflow.pipeline.snakemake_internals import Run
from rvflow.pipeline.upkeep.handlers import erase_if_withdrawn
from rvflow.pipeline.upkeep.hooks import JobHooks, add_code_digests

rule all:
    input: "s/result"

rule read:
    input: answer="s/per_person/answer"
    output: "s/result"
    log: "logs/s/read.log"
    script: "read.py"

rule call:
    input: given="s/per_person/given"
    output: answer=temp(directory("s/per_person/answer"))
    log: "logs/s/call.log"
    shell: call_of("echo", config["program"])

rule erase_withdrawn:
    input: withdrawn=Path("withdrawn.txt").absolute()
    output: "qc/withdrawal.json"
    shell: "touch {output}"

rule prepare:
    input: "qc/withdrawal.json"
    output: given=temp(directory("s/per_person/given"))
    log: "logs/s/prepare.log"
    params: word=config["word"]
    script: "prepare.py"

rule other_set:
    output: "other/per_person/folds.tsv"
    shell: "touch {output}"

this_run = Run(workflow)
this_run.install(JobHooks(this_run))
add_code_digests(this_run, Path())

onstart:
    erase_if_withdrawn(this_run, log)

onsuccess:
    import json
    account = account_of(["s/result"])
    Path("account.json").write_text(json.dumps([list(account.lines()), account.unrecorded]))
"""
PREPARE = """
from pathlib import Path

from rvflow.pipeline.job import running
from rvflow.runtime.left_out import leave_out
from rvflow.programs.commands import COMMANDS, writing_commands

with running(globals()) as job, writing_commands(Path(job.output.given)) as commands:
    (commands.folder / COMMANDS).write_text(f'"$@" {job.params.word} > said')
    leave_out("the panel", "variant", 3, "they are rare")
"""
READ = """
import shutil

from rvflow.pipeline.job import running

with running(globals()) as job:
    shutil.copy(f"{job.input.answer}/said", job.output[0])
"""


def run(folder, word, *options, program="echo"):
    """Run with Snakemake's own triggers, which include `code`."""
    command = [sys.executable, "-m", "snakemake", *options, "-c1", "--config", f"word={word}"]
    command.append(f"program={program}")
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hooks")
    (folder / "Snakefile").write_text(SNAKEFILE)
    (folder / "prepare.py").write_text(PREPARE)
    (folder / "read.py").write_text(READ)
    (folder / "withdrawn.txt").write_text("S01")
    run(folder, "first", "read", "other_set")
    return folder


def test_the_account_reaches_the_jobs_before_an_outside_program(folder):
    lines, unrecorded = json.loads((folder / "account.json").read_text())
    assert unrecorded == []
    assert "  the panel: 3 variants, because they are rare" in lines


def test_a_program_with_temporary_folders_runs_again_only_for_a_new_setting(folder):
    assert not list(folder.glob("s/per_person/*"))
    run(folder, "second")
    assert (folder / "s/result").read_text() == "second\n"
    assert "Nothing to be done" in run(folder, "second", "-n")


def test_an_edited_shell_command_runs_again_without_the_trigger_code(folder):
    triggers = ["--rerun-triggers", "mtime", "params", "input"]
    run(folder, "second", *triggers)
    run(folder, "second", *triggers, program="echo the")
    assert (folder / "s/result").read_text() == "the second\n"


def test_other_sets_are_erased_for_a_new_list_but_not_for_a_forced_run(folder):
    run(folder, "first", "erase_withdrawn", "--forceall")
    assert (folder / "other/per_person/folds.tsv").exists()
    (folder / "withdrawn.txt").write_text("S02")
    run(folder, "first", "erase_withdrawn")
    assert not (folder / "other/per_person/folds.tsv").exists()
