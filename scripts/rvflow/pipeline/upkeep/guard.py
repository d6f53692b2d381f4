"""Refusing a run that would remove a file which rvflow did not make, or take one for its own."""

import os
from collections.abc import Iterable
from pathlib import Path

from rvflow.pipeline.upkeep.ownership import (
    IsUnfinished,
    UsersInputs,
    foreign_files,
    is_claimed_log,
    looks_like_a_job_log,
)
from rvflow.runtime.checksums import FOLDER as RECORDS
from rvflow.runtime.checksums import read_record
from rvflow.runtime.errors import InputError, listing
from rvflow.runtime.files import STORE


def check_has_metadata() -> None:
    """Raise if Snakemake's records are lost. It would take results of other settings for current."""
    if Path(STORE).exists() and not Path(".snakemake/metadata").exists():
        raise InputError(
            f"{Path.cwd()} has results, but no .snakemake/ to say which settings made them. Restore "
            f"that folder and {RECORDS}/, or choose a new `output`. To keep the QC there, set "
            f"`genotypes: {{store: {Path(STORE).absolute()}}}`."
        )


def check_can_replace(
    outputs: Iterable[Path], logs: Iterable[Path], is_unfinished: IsUnfinished
) -> None:
    """Raise if a user's file lies where jobs will write."""
    present = filter(os.path.lexists, outputs)
    in_the_way = [path for output in present for path in foreign_files(output, is_unfinished)]
    in_the_way += [
        path
        for path in filter(os.path.lexists, logs)
        if not (is_claimed_log(path) or looks_like_a_job_log(path))
    ]
    if in_the_way and Path(STORE).exists() and not RECORDS.exists():
        raise InputError(
            f"{Path.cwd()} has results, but no {RECORDS}/ to say which files rvflow made. Restore "
            "that folder, or choose a new `output`."
        )
    if in_the_way:
        raise InputError(
            f"The run needs the place of {listing(in_the_way)} in {Path.cwd()}. rvflow did not "
            "write these files, or they have changed since, so it leaves them alone. Move or delete "
            "them, or give `output` a folder of its own."
        )


def check_are_results(outputs: Iterable[Path], is_unfinished: IsUnfinished) -> None:
    """Raise if a user's file has the name of a result, even of one that is not due to be made."""
    check_can_replace((path for path in outputs if not read_record(path)), [], is_unfinished)


def check_inputs_survive(inputs: UsersInputs, outputs: Iterable[Path]) -> None:
    """Raise if jobs would replace a file that the config names as an input."""
    for output in filter(os.path.lexists, outputs):
        if given := inputs.at(output):
            raise InputError(
                f"The config reads {given}, but the run would replace {output.absolute()}. Give "
                "`output` another folder, or copy the file elsewhere and name the copy."
            )
