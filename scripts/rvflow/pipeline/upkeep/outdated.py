"""Results that the config no longer asks for. They move aside, so that none passes for current."""

import os
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

from rvflow.pipeline.upkeep.ownership import (
    FASTA_LINK,
    UsersInputs,
    remove_empty_folders,
    remove_files,
    sort_files,
)
from rvflow.runtime.checksums import Record, forget_checksums, read_record, write_record
from rvflow.runtime.files import STORE, atomic

OUTDATED = Path("outdated")
SHARED_FOLDERS = ["per_person", "qc"]


def move_outdated(workflow: Any, sets: Iterable[str]) -> list[Path]:
    """Other configs may share the output, so files outside these sets move only with the store."""
    dag = workflow.dag
    replaces_store = any(STORE in job.output for job in dag.needrun_jobs())
    outputs = {Path(file) for job in dag.jobs for file in job.output}
    spare = {
        path: record
        for folder in [*sets, *SHARED_FOLDERS * replaces_store]
        for path in Path(folder).rglob("*")
        if path not in outputs and (record := read_record(path))
    }
    if not spare:
        return []
    # This run may stop at an early stage, or score with a model that it no longer trains.
    planned = set(planned_files(workflow))
    inputs = UsersInputs(planned)
    unasked = [path for path in spare if str(path) not in planned and not inputs.at(path)]
    return [path for path in unasked if move_aside(path, spare[path])]


def move_aside(output: Path, record: Record) -> bool:
    """Move the files that rvflow made at this output, and say whether there were any."""
    if made := sort_files(output, record)[0]:
        # Intermediate files are not made for sharing, and may describe a few carriers.
        is_intermediate = "work" in output.parts[1:-1]
        target = _vacate(OUTDATED / ("per_person" * is_intermediate) / output)
        write_record(target, moved_record(record, output, target))
        for path in made:
            os.renames(path, target / path.relative_to(output))
        remove_empty_folders(output)
    forget_checksums(output)
    return bool(made)


def moved_record(record: Record, output: Path, target: Path) -> Record:
    """The record of an output, for its files at another path."""
    names = (str(target / Path(name).relative_to(output)) for name in record.files)
    return Record(dict(zip(names, record.files.values(), strict=True)), record.sources)


def _vacate(wanted: Path) -> Path:
    """This path, cleared of what rvflow moved there before, or one beside it if a user's file stays."""
    for number in count():
        path = wanted.with_name(f"{wanted.name}.{number}") if number else wanted
        if record := read_record(path):
            remove_files(sort_files(path, record)[0], path)
        if not path.exists(follow_symlinks=False):
            break
    return path


def follow_moved_fasta(dag: Any, fasta: Path) -> None:
    """Point the link in `reference/` at a FASTA that has only moved, so that QC need not run again."""
    link = Path(FASTA_LINK)
    is_current = any(str(link.parent) in job.output and not dag.needrun(job) for job in dag.jobs)
    if is_current and link.is_symlink() and link.resolve() != fasta.resolve():
        with atomic(link) as draft:
            draft.symlink_to(fasta.resolve())


def planned_files(workflow: Any) -> Iterator[str]:
    """The inputs and outputs of every job of a whole run."""
    jobs: list[tuple[Any, dict[str, str]]] = [(workflow.get_rule("all"), {})]
    seen: set[str] = set()
    while jobs:
        rule, wildcards = jobs.pop()
        inputs = set(rule.expand_input(wildcards)[0]) - seen
        seen |= inputs
        yield from map(str, [*inputs, *rule.expand_output(wildcards)[0]])
        for file in inputs:
            if not Path(file).is_absolute():
                makers = workflow.dag.output_index.match_producers(file)
                jobs += [(maker, maker.get_wildcards(file)) for maker in makers]
