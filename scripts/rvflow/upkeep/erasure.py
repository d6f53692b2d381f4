"""Erasing what rvflow wrote about individuals, when the list of withdrawn people changes."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from rvflow.checksums import Record, forget_checksums, read_record
from rvflow.files import DRAFT_PREFIX, files_at
from rvflow.upkeep.outdated import OUTDATED, moved_record
from rvflow.upkeep.ownership import (
    IsUnfinished,
    UsersInputs,
    is_claimed_log,
    looks_like_a_job_log,
    remove_files,
    sort_files,
)


def erase_personal_files(inputs: UsersInputs, is_unfinished: IsUnfinished) -> list[Path]:
    """Erase rvflow's files in every `per_person` folder, those of dropped sets too.

    Returns the files that stay there: the user's, and those that the config names as inputs.
    """

    def erase(path: Path) -> None:
        record = read_record(path) or _record_left_behind(path)
        if record:
            if not inputs.at(path):
                remove_files(sort_files(path, record)[0], path)
                forget_checksums(path)
        elif path.name.startswith(DRAFT_PREFIX) or is_unfinished(path):
            remove_files(files_at(path), path)
        elif path.is_dir() and not path.is_symlink():
            for child in (children := list(path.iterdir())):
                erase(child)
            if children and not any(path.iterdir()):
                path.rmdir()

    folders = _personal_folders()
    for path in [path for folder in folders for path in folder.iterdir()]:
        erase(path)
    return [file for folder in folders for path in folder.iterdir() for file in files_at(path)]


def _personal_folders() -> list[Path]:
    """Outdated ones come first, while the records that they left behind still exist."""
    patterns = [
        f"{OUTDATED}/per_person/",
        f"{OUTDATED}/*/per_person/",
        "per_person/",
        "*/per_person/",
    ]
    folders = dict.fromkeys(folder for pattern in patterns for folder in Path().glob(pattern))
    # A folder with records of its own holds the results of another study.
    return [f for f in folders if f.parent == Path() or not (f.parent / ".snakemake").exists()]


def _record_left_behind(path: Path) -> Record | None:
    """The first release moved files to `outdated` without their records."""
    if not path.is_relative_to(OUTDATED):
        return None
    record = read_record(origin := path.relative_to(OUTDATED))
    return record and moved_record(record, origin, path)


def erase_logs(rules: Collection[str], run_logs: Iterable[Path], slurm_folder: Path) -> None:
    """Erase the logs of these rules' jobs, since an error message may quote a sample ID.

    `run_logs` are Snakemake's own, which repeat a job's log under `--show-failed-logs`.
    """
    for path in list(Path("logs").rglob("*.log")):
        is_of_a_rule = any(part in rules for part in path.with_suffix("").parts[1:])
        if is_claimed_log(path) or (is_of_a_rule and looks_like_a_job_log(path)):
            path.unlink()
    for rule in rules:
        for path in list((slurm_folder / f"rule_{rule}").rglob("[0-9]*.log")):
            path.unlink()
    names_a_job = re.compile(f"rule ({'|'.join(rules)}):".encode())
    for path in run_logs:
        if names_a_job.search(path.read_bytes()):
            path.unlink()
