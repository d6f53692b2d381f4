"""Digests of the user's files, which tell their content whatever their dates and paths say.

A large file is read once. Its digest is kept under the file's inode and change time, which no copy,
edit or `touch` can preserve.
"""

import hashlib
import logging
import os
import random
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from rvflow.runtime.files import atomic, reading

log = logging.getLogger(__name__)
CACHE = Path(".checksums/.digests")  # in the output folder
SMALL_BYTES = 1_000_000  # read again each time
PIECE_BYTES = 2**30
BYTES_PER_READ = 2**20
N_READERS = 4
# A second edit within one tick of the file system's clock would leave the change time as it is.
CLOCK_TICK_SECONDS = 2


def digest_of(path: Path, output: Path = Path()) -> str:
    """Return the digest of a file, or of a folder's files and their names.

    `output` is the results folder. It keeps the digests, and counts in no folder's digest.
    """
    with reading(path):
        if not path.is_dir():
            return f"{path.stat().st_size}:{_file_digest(path, output)}"
        files = dict(sorted(_files_under(path, output)))
        return _remembered(
            output,
            files,
            "folder",
            lambda: _joined(f"{name} {_file_digest(file, output)}" for name, file in files.items()),
        )


def has_digest(path: Path, digest: str) -> bool:
    """Return whether `digest_of` still gives this digest. A file of another size is not read."""
    if not path.is_dir() and not digest.startswith(f"{path.stat().st_size}:"):
        return False
    return digest_of(path) == digest


def _file_digest(path: Path, output: Path) -> str:
    starts = range(0, path.stat().st_size, PIECE_BYTES)

    def of_piece(start: int) -> str:
        return _remembered(output, {path.name: path}, str(start), lambda: _read_piece(path, start))

    def of_pieces() -> str:
        log.info(f"Reading {path} to compute its digest")
        # The many jobs that read one file share the work, since each takes its own order.
        order = random.Random().sample(starts, len(starts))
        with ThreadPoolExecutor(N_READERS) as readers:
            pieces = dict(zip(order, readers.map(of_piece, order), strict=True))
        return _joined(pieces[start] for start in starts)

    if len(starts) <= 1:
        return of_piece(0)
    return _remembered(output, {path.name: path}, "whole", of_pieces)


def _read_piece(path: Path, start: int) -> str:
    digest, left = hashlib.sha256(), PIECE_BYTES
    with path.open("rb") as file:
        file.seek(start)
        while chunk := file.read(min(left, BYTES_PER_READ)):
            digest.update(chunk)
            left -= len(chunk)
    return digest.hexdigest()


def _remembered(output: Path, files: dict[str, Path], part: str, compute: Callable[[], str]) -> str:
    """Return the digest of a piece of these files. Compute it only if one of them has changed."""
    states = {name: path.stat() for name, path in files.items()}
    if sum(state.st_size for state in states.values()) < SMALL_BYTES:
        return compute()
    key = _joined(
        f"{part} {name} {state.st_ino} {state.st_size} {state.st_mtime_ns} {state.st_ctime_ns}"
        for name, state in states.items()
    )
    entry = output / CACHE / key
    with suppress(OSError):
        return entry.read_text(encoding="utf-8")
    age = time.time() - max(state.st_ctime for state in states.values())
    digest = compute()
    if abs(age) >= CLOCK_TICK_SECONDS:
        with suppress(OSError), atomic(entry) as draft:
            draft.write_text(digest, encoding="utf-8")
    return digest


def _joined(texts: Iterable[str]) -> str:
    return hashlib.sha256(os.fsencode("\n".join(texts))).hexdigest()


def _files_under(root: Path, output: Path) -> Iterator[tuple[str, Path]]:
    """Yield the readable files with their names below `root`, but no results or hidden folders."""
    folders, seen = [root], {root.resolve(), output.resolve()}
    while folders:
        for path in sorted(folders.pop().iterdir()):
            if not os.access(path, os.R_OK):
                continue
            if path.is_file():
                yield path.relative_to(root).as_posix(), path
            elif path.is_dir() and path.name[0] != "." and path.resolve() not in seen:
                seen.add(path.resolve())  # links may form a loop
                folders.append(path)
