"""Which files in the output folder rvflow made. Only those may be removed, replaced or moved."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from rvflow.runtime.checksums import FOLDER, Record, read_record
from rvflow.runtime.files import STORE, files_at

# Snakemake and file browsers leave these in folders.
FOLDER_MARKS = {".snakemake_timestamp", ".DS_Store", "Thumbs.db"}
FASTA_LINK = "reference/genome.fa"
LINKS_THAT_THE_FIRST_RELEASE_DID_NOT_RECORD = {STORE, FASTA_LINK}
LOG_CLAIMS = FOLDER / ".logs"
LOG_START = re.compile(rb"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3} [A-Z]+ |\Z")
# Whether a job had begun to write a path when its run was killed.
IsUnfinished = Callable[[Path], bool]


def sort_files(output: Path, record: Record) -> tuple[list[Path], list[Path]]:
    """Return the files at an output that its job made, and those that someone added or changed."""

    def is_made(path: Path) -> bool:
        if path.is_symlink():
            return str(path) in {*record.files, *LINKS_THAT_THE_FIRST_RELEASE_DID_NOT_RECORD}
        if checksum := record.files.get(str(path)):
            return checksum.matches(path, trusts_date=True)
        return path.name in FOLDER_MARKS

    verdicts = {path: is_made(path) for path in files_at(output)}
    return [p for p in verdicts if verdicts[p]], [p for p in verdicts if not verdicts[p]]


def foreign_files(output: Path, is_unfinished: IsUnfinished) -> list[Path]:
    """Return the files that rvflow did not make and that would be lost with this output."""
    if record := read_record(output):
        return sort_files(output, record)[1]
    return [] if is_unfinished(output) else files_at(output)


def claim_log(log: Path) -> None:
    """Note that a job is about to write this log. A job that fails leaves no other record."""
    (LOG_CLAIMS / log).parent.mkdir(parents=True, exist_ok=True)
    (LOG_CLAIMS / log).touch()


def is_claimed_log(log: Path) -> bool:
    """Return whether one of rvflow's jobs was started with this log."""
    return (LOG_CLAIMS / log).is_file()


def looks_like_a_job_log(path: Path) -> bool:
    """Return whether a file is empty or starts as a job's log. The first release claimed no logs."""
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(LOG_START.match(file.read(40)))


def remove_files(paths: Iterable[Path], within: Path) -> None:
    """Remove these files, and the folders at or below `within` that hold nothing else."""
    for path in paths:
        path.unlink()
    remove_empty_folders(within)


def remove_empty_folders(root: Path) -> None:
    """Remove every folder at or below `root` that holds no file."""
    if root.is_dir() and not root.is_symlink():
        for folder, _, _ in root.walk(top_down=False):
            if not any(folder.iterdir()):
                folder.rmdir()


class UsersInputs:
    """The files that a config names. They may lie in the output folder, and links may lead there."""

    def __init__(self, inputs: Iterable[str | Path]) -> None:
        self._by_place: dict[Path, Path] = {}
        for given in filter(Path.is_absolute, map(Path, set(inputs))):
            for path in (_place_of(given), given.resolve()):
                self._by_place |= dict.fromkeys([path, *path.parents], given)

    def at(self, output: Path) -> Path | None:
        """Return an input that is this file or lies in this folder, if there is one."""
        return self._by_place.get(_place_of(output))


def _place_of(path: Path) -> Path:
    return path.parent.resolve() / path.name
