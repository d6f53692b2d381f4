"""A job records its outputs' checksums, and the jobs that read them check those first."""

import json
from pathlib import Path

from isal import isal_zlib

from rvflow.errors import InputError
from rvflow.files import read_json, write_json

FOLDER = Path(".checksums")  # in the output folder, where jobs run
# Hundreds of jobs each read a sliver of a larger input, whose chunks have checksums of their own.
MOST_BYTES_REREAD = 64_000_000


def _record_of(output: Path) -> Path:
    return FOLDER / f"{output}.json"


def _crc(path: Path) -> int:
    crc = 0
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            crc = isal_zlib.crc32(chunk, crc)
    return crc


def forget_checksums(output: Path) -> None:
    _record_of(output).unlink(missing_ok=True)


def record_checksums(output: Path) -> None:
    """Of a file or a folder. A link leads to a user's file, which may change."""
    files = [path for path in [output, *output.rglob("*")] if path.is_file()]
    write_json(
        _record_of(output),
        {
            str(path): [path.stat().st_size, path.stat().st_mtime_ns, _crc(path)]
            for path in files
            if not path.is_symlink()
        },
    )


def verify_checksums(given: Path) -> None:
    """An input without a record, such as a user's file, passes."""
    if given.is_absolute() or not _record_of(given).exists():
        return
    remedy = f"Delete {given.absolute()} and run again."
    try:
        record = read_json(_record_of(given))
    except json.JSONDecodeError, UnicodeDecodeError:
        raise InputError(f"The checksums of {given} are damaged. {remedy}") from None
    is_small = sum(size for size, _, _ in record.values()) <= MOST_BYTES_REREAD
    for name, (size, written, crc) in record.items():
        path = Path(name)
        is_whole = path.is_file() and path.stat().st_size == size
        if is_whole and (is_small or path.stat().st_mtime_ns != written):
            is_whole = _crc(path) == crc
        if not is_whole:
            raise InputError(f"{path} is damaged: it changed after rvflow wrote it. {remedy}")
