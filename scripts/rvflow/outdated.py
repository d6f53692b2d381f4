"""Results that the config no longer asks for. They move aside, so that none passes for current."""

import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from snakemake.io import IOFile

from rvflow.plan import STORE

OUTDATED = Path("outdated")
SHARED_FOLDERS = ["per_person", "qc"]


def move_outdated(workflow: Any, sets: Iterable[str]) -> list[Path]:
    """Other configs may share the output, so files outside these sets move only with the store."""
    dag = workflow.dag
    replaces_store = any(STORE in job.output for job in dag.needrun_jobs())
    outputs = {Path(file) for job in dag.jobs for file in job.output}
    spare = [
        path
        for folder in [*sets, *SHARED_FOLDERS * replaces_store]
        for path in Path(folder).rglob("*")
        if path not in outputs and workflow.persistence.rule(IOFile(str(path)))
    ]
    if spare:  # this run may stop at an early stage, or score with a model that it no longer trains
        planned = {Path(file).absolute() for file in _planned_files(workflow)}
        spare = [path for path in spare if path.absolute() not in planned]
    for path in spare:
        if (OUTDATED / path).is_dir():
            shutil.rmtree(OUTDATED / path)
        os.renames(path, OUTDATED / path)
    return spare


def _planned_files(workflow: Any) -> Iterator[str]:
    """The inputs and outputs of every job of a whole run."""
    jobs: list[tuple[Any, dict[str, str]]] = [(workflow.get_rule("all"), {})]
    seen: set[str] = set()
    while jobs:
        rule, wildcards = jobs.pop()
        inputs = set(rule.expand_input(wildcards)[0]) - seen
        seen |= inputs
        yield from [*inputs, *rule.expand_output(wildcards)[0]]
        for file in inputs:
            if not Path(file).is_absolute():
                makers = workflow.dag.output_index.match_producers(file)
                jobs += [(maker, maker.get_wildcards(file)) for maker in makers]
