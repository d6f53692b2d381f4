"""The record that a job leaves of each output: its files, their checksums and what they came from.

Jobs check their inputs against these records. They also say which files are rvflow's to remove.
"""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

from isal import isal_zlib

from rvflow.runtime.errors import InputError
from rvflow.runtime.files import files_at, read_json, write_json

FOLDER = Path(".checksums")  # in the output folder, where jobs run
# Hundreds of jobs each read a sliver of a larger input, whose chunks have checksums of their own.
MOST_BYTES_REREAD = 64_000_000


class Checksum(NamedTuple):
    """What identifies the content of one file."""

    size: int
    written: int  # the modification time, in nanoseconds
    crc: int

    def matches(self, path: Path, trusts_date: bool) -> bool:
        """Return whether the file has this content. With `trusts_date`, its recorded date proves it."""
        if not path.is_file() or (status := path.stat()).st_size != self.size:
            return False
        return (trusts_date and status.st_mtime_ns == self.written) or _crc(path) == self.crc


class Source(NamedTuple):
    """An input of the job, as it was when the job began."""

    name: str  # a path from the output folder, or "/" and the name of a user's file
    digest: str | None


@dataclass(frozen=True)
class Record:
    """What a finished job wrote at one output, and what it read."""

    files: dict[str, Checksum | None]  # by path from the output folder; None for a folder's link
    sources: list[Source] | None  # None in the records of rvflow's first release

    @property
    def checksums(self) -> dict[str, Checksum]:
        """The checksum of each file that is not a link."""
        return {name: checksum for name, checksum in self.files.items() if checksum}

    @property
    def digest(self) -> str:
        """A digest of the output's content. What a link leads to counts through the sources."""
        content = sorted((name, known.size, known.crc) for name, known in self.checksums.items())
        linked = self.sources if None in self.files.values() else None
        return hashlib.sha256(json.dumps([content, linked]).encode()).hexdigest()[:32]


def _record_of(output: Path) -> Path:
    return FOLDER / f"{output}.json"


def _crc(path: Path) -> int:
    crc = 0
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            crc = isal_zlib.crc32(chunk, crc)
    return crc


def _remedy(output: Path) -> str:
    return f"Delete {output.absolute()} and run again."


def read_record(output: Path, results: Path = Path()) -> Record | None:
    """Return the record of a path in the results folder, or None if no job has finished it."""
    if not (path := results / _record_of(output)).is_file():
        return None
    try:
        content = read_json(path)
    except ValueError:
        if not (results / output).exists():
            return None
        raise InputError(
            f"The checksums of {output} are damaged. {_remedy(results / output)}"
        ) from None
    if "sources" not in content:
        return Record({name: Checksum(*values) for name, values in content.items()}, None)
    return Record(
        {name: values and Checksum(*values) for name, values in content["files"].items()},
        content["sources"] and [Source(*source) for source in content["sources"]],
    )


def write_record(output: Path, record: Record) -> None:
    """Keep a record for a path in the current folder."""
    write_json(_record_of(output), asdict(record))


def forget_checksums(output: Path) -> None:
    """Drop the record of an output that is gone, or about to be made again."""
    _record_of(output).unlink(missing_ok=True)


def record_checksums(output: Path, sources: Sequence[Source] = ()) -> None:
    """Record a finished file or folder. An output that is itself a link counts as its target."""

    def checksum(path: Path) -> Checksum | None:
        if path != output and path.is_symlink():
            return None
        return Checksum(path.stat().st_size, path.stat().st_mtime_ns, _crc(path))

    write_record(output, Record({str(p): checksum(p) for p in files_at(output)}, list(sources)))


def check_is_whole(output: Path, record: Record, results: Path = Path()) -> None:
    """Raise unless the output's files are as its job left them."""
    is_large = sum(known.size for known in record.checksums.values()) > MOST_BYTES_REREAD
    for name, checksum in record.checksums.items():
        if checksum.matches(path := results / name, trusts_date=is_large):
            continue
        if path.is_symlink():
            raise InputError(
                f"{path} leads to {path.resolve()}, which has changed since these results were "
                "made. Update them: rvflow run CONFIG"
            )
        raise InputError(
            f"{path} is damaged: it changed after rvflow wrote it. {_remedy(results / output)}"
        )


def verify_checksums(given: Path) -> None:
    """Check a job's input. One without a record, such as a user's file, passes."""
    if given.is_absolute() or (record := read_record(given)) is None:
        return
    check_is_whole(given, record)
    redated = {
        name: checksum._replace(written=written)
        for name, checksum in record.checksums.items()
        if (written := Path(name).stat().st_mtime_ns) != checksum.written
    }
    if redated:  # as in a copy of the results, which later jobs then need not read in full
        with suppress(OSError):
            write_record(given, Record(record.files | redated, record.sources))
