"""Erasing what rvflow wrote about individuals, when the list of withdrawn people changes."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from rvflow.pipeline.upkeep.outdated import OUTDATED, moved_record
from rvflow.pipeline.upkeep.ownership import (
    IsUnfinished,
    UsersInputs,
    is_claimed_log,
    looks_like_a_job_log,
    remove_files,
    sort_files,
)
from rvflow.runtime.checksums import FOLDER as RECORDS
from rvflow.runtime.checksums import forget_checksums, read_record
from rvflow.runtime.files import DRAFT_PREFIX, files_at


def erase_personal_files(inputs: UsersInputs, is_unfinished: IsUnfinished) -> list[Path]:
    """Erase rvflow's files in every `per_person` folder, including those of dropped sets.

    Return the files that stay there: the user's, and those that the config names as inputs.
    """
    folders = _personal_folders()
    renamed = {file for folder in folders for file in _made_for_another_set(folder)}

    def erase(path: Path) -> None:
        if record := read_record(path):
            if not inputs.at(path):
                remove_files(sort_files(path, record)[0], path)
                forget_checksums(path)
        elif path.name.startswith(DRAFT_PREFIX) or is_unfinished(path):
            remove_files(files_at(path), path)
        elif path in renamed and not inputs.at(path):
            path.unlink()
        elif path.is_dir() and not path.is_symlink():
            for child in (children := list(path.iterdir())):
                erase(child)
            if children and not any(path.iterdir()):
                path.rmdir()

    for path in [path for folder in folders for path in folder.iterdir()]:
        erase(path)
    return [file for folder in folders for path in folder.iterdir() for file in files_at(path)]


def _personal_folders() -> list[Path]:
    patterns = [
        f"{OUTDATED}/per_person/",
        f"{OUTDATED}/*/per_person/",
        "per_person/",
        "[!.]*/per_person/",  # the hidden folders of records mirror the output's layout
    ]
    folders = dict.fromkeys(folder for pattern in patterns for folder in Path().glob(pattern))
    # A folder with records of its own holds the results of another study.
    return [f for f in folders if f.parent == Path() or not (f.parent / ".snakemake").exists()]


def _made_for_another_set(folder: Path) -> Iterator[Path]:
    """Yield the files that rvflow wrote in a set's folder that was renamed or copied without records."""
    sets = [path.parent.name for path in RECORDS.glob("*/per_person/")]
    for path in filter(lambda path: not read_record(path), folder.rglob("*")):
        for origin in (Path(name, "per_person", path.relative_to(folder)) for name in sets):
            if record := read_record(origin):
                yield from sort_files(path, moved_record(record, origin, path))[0]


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
