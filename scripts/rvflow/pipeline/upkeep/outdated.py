"""Results that the config no longer asks for. They move aside, so that none passes for current."""

import os
from collections.abc import Collection, Iterable, Mapping
from itertools import count
from pathlib import Path

from rvflow.pipeline.upkeep.ownership import (
    FASTA_LINK,
    UsersInputs,
    remove_empty_folders,
    remove_files,
    sort_files,
)
from rvflow.runtime.checksums import Record, forget_checksums, read_record, write_record
from rvflow.runtime.files import atomic

OUTDATED = Path("outdated")
STORE_FOLDERS = ["per_person", "qc"]  # their files belong to the store, and not to one set


def spare_results(
    sets: Iterable[str], outputs: Collection[Path], replaces_store: bool
) -> dict[Path, Record]:
    """Return what rvflow made for these sets, with its records, apart from this run's `outputs`.

    Other configs may share the output folder, so files outside these sets count only if the run
    replaces the store.
    """
    return {
        path: record
        for folder in [*sets, *STORE_FOLDERS * replaces_store]
        for path in Path(folder).rglob("*")
        if path not in outputs and (record := read_record(path))
    }


def move_unasked(spare: Mapping[Path, Record], planned: Collection[str]) -> list[Path]:
    """Move aside the spare results that a whole run would neither read nor make, and list them.

    `planned` are the files of a whole run. This run may stop at an early stage, or score with a
    model that it no longer trains.
    """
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
    """Return the record of an output as it reads once its files lie at `target`."""
    names = (str(target / Path(name).relative_to(output)) for name in record.files)
    return Record(dict(zip(names, record.files.values(), strict=True)), record.sources)


def _vacate(wanted: Path) -> Path:
    """Clear what rvflow moved to this path before. Return it, or a neighbour if a user's file stays."""
    for number in count():
        path = wanted.with_name(f"{wanted.name}.{number}") if number else wanted
        if record := read_record(path):
            remove_files(sort_files(path, record)[0], path)
        if not path.exists(follow_symlinks=False):
            break
    return path


def relink_fasta(fasta: Path) -> None:
    """Point the link in `reference/` at a FASTA that has only moved, so that QC need not run again."""
    link = Path(FASTA_LINK)
    if link.is_symlink() and link.resolve() != fasta.resolve():
        with atomic(link) as draft:
            draft.symlink_to(fasta.resolve())
