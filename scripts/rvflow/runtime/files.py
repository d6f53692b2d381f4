"""Outputs that appear under their final name only when complete."""

import gzip
import json
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from rvflow.runtime.errors import InputError

STORE = "per_person/genotypes.h5"  # in the output folder; all results descend from it
DRAFT_PREFIX = ".draft-"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a draft path for a file or folder. On success it and its siblings move into place."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=_draft_prefix(path), dir=path.parent) as folder:
        draft = Path(folder, path.name)
        try:
            yield draft
        finally:
            _check_room(draft.parent)
        if draft.is_dir() and path.is_dir():
            shutil.rmtree(path)
        for sibling in set(draft.parent.iterdir()) - {draft}:
            sibling.replace(path.parent / sibling.name)
        draft.replace(path)


def _check_room(folder: Path) -> None:
    """Raise if the drafts could not have grown. Some libraries hide that a write failed, or why."""
    largest = max((path.lstat().st_size for path in folder.rglob("*")), default=0)
    with tempfile.TemporaryFile(dir=folder) as probe:
        probe.seek(largest)
        probe.write(bytes(65_536))


def _draft_prefix(path: Path) -> str:
    return f"{DRAFT_PREFIX}{zlib.crc32(os.fsencode(path.name)):08x}-"


def remove_drafts(path: Path) -> None:
    """Remove the drafts that a killed or failed writer of this path left behind."""
    for folder in path.parent.glob(f"{_draft_prefix(path)}*"):
        for file in folder.iterdir():
            if file.is_file() and not file.is_symlink():
                os.truncate(file, 0)  # a deleted file keeps its room for as long as it is open
        shutil.rmtree(folder)


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yield a draft, as `atomic` does, for a folder that the user names. It must hold nothing yet."""

    def check_is_empty() -> None:
        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            raise InputError(f"{folder} exists and is not empty. Choose a new folder.")

    check_is_empty()
    if folder.resolve() == Path.cwd():
        raise InputError("This command makes its own folder. Name one inside the current folder.")
    with atomic(folder.resolve()) as draft:
        draft.mkdir()
        yield draft
        check_is_empty()  # a file may have been saved there meanwhile


def files_at(path: Path) -> list[Path]:
    """Return the file at a path, or all files below a folder. A link counts as a file."""
    if path.is_symlink() or not path.is_dir():
        return [path] if os.path.lexists(path) else []
    return sorted(folder / name for folder, _, names in path.walk() for name in names)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report a failure to read or decode a user's file as bad input."""
    try:
        yield
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except (OSError, EOFError) as error:
        raise InputError(f"{path} cannot be read ({error}). Copy or export it again.") from None


def open_text(path: Path) -> TextIO:
    """Open a plain or gzipped UTF-8 file for reading, and skip any byte order mark."""
    opener: Any = gzip.open if is_gzipped(path) else open
    return opener(path, "rt", encoding="utf-8-sig")


def is_gzipped(path: Path) -> bool:
    """Return whether a file's name says that it is compressed with gzip or bgzip."""
    return path.suffix.lower() in (".gz", ".bgz")


def write_json(path: Path, content: Any) -> None:
    """Write a JSON file atomically. Values that JSON lacks, such as paths, become text."""
    with atomic(path) as draft:
        draft.write_text(json.dumps(content, indent=2, default=str) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    """Return the content of a JSON file."""
    return json.loads(path.read_text(encoding="utf-8"))
