"""One download, resumed where it stopped and checked before it gets its name."""

import base64
import hashlib
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from rvflow.fetch.catalog import Download
from rvflow.runtime.errors import InputError
from rvflow.runtime.progress import progress

TIMEOUT_SECONDS = 60
MEGABYTE = 1 << 20


def download(wanted: Download, path: Path, mirror: str | None) -> None:
    """Download a file to `path`, resuming an earlier attempt, and check its size and checksum.

    A `mirror` serves https://host/file as mirror/host/file.
    """

    def address(url: str) -> str:
        return url.replace("https:/", mirror.rstrip("/"), 1) if mirror else url

    url, unfinished = address(wanted.url), path.with_name(f".{path.name}.part")
    expected = wanted.checksum
    if expected.startswith("https://"):
        expected = _listed_checksum(address(expected), path.name)
    with _request(url, method="HEAD") as response:
        size, hashes = (
            response.headers["Content-Length"],
            response.headers.get_all("x-goog-hash", []),
        )
    if wanted.method == "google" and (md5 := re.search(r"md5=([^,\s]+)", ",".join(hashes))):
        expected = base64.b64decode(md5[1]).hex()
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished.touch()
    if size is None:  # nothing would show that a resumed file is whole
        unfinished.write_bytes(b"")
        _continue(url, unfinished)
    while size is not None and (before := unfinished.stat().st_size) != int(size):
        if before > int(size):
            unfinished.write_bytes(b"")
            continue
        _continue(url, unfinished)
        if unfinished.stat().st_size <= before and unfinished.stat().st_size != int(size):
            raise InputError(
                f"{url} stopped after {before:,} of {int(size):,} bytes. Run the command again to resume."
            )
    if expected and (found := _checksum(unfinished, wanted.method)) != expected:
        unfinished.unlink()
        raise InputError(
            f"{url} arrived with checksum {found}, but its makers publish {expected}. It was "
            "deleted. Run the command again."
        )
    unfinished.replace(path)


@contextmanager
def _request(url: str, **options: Any) -> Iterator[Any]:
    try:
        with urlopen(Request(url, **options), timeout=TIMEOUT_SECONDS) as response:
            yield response
    except HTTPError as error:
        raise InputError(
            f"{url} answered {error.code} {error.reason}. Get the file from its makers' site."
        ) from None
    except (OSError, HTTPException, ValueError) as error:
        raise InputError(
            f"Downloading {url} failed ({error}). Run the command again to resume."
        ) from None


def _continue(url: str, unfinished: Path) -> None:
    have = unfinished.stat().st_size
    with _request(url, headers={"Range": f"bytes={have}-"} if have else {}) as response:
        resumes = response.status == HTTPStatus.PARTIAL_CONTENT
        with unfinished.open("ab" if resumes else "wb") as file:
            for piece in progress(iter(partial(response.read, MEGABYTE), b""), "MB"):
                file.write(piece)


def _listed_checksum(url: str, name: str) -> str:
    """Read the named file's checksum from an online list, as `md5sum` or `sum` prints one."""
    with _request(url) as response:
        lines = [line.split() for line in response.read().decode(errors="replace").splitlines()]
    for words in filter(None, lines):
        if words[-1].lstrip("*").rpartition("/")[2] == name:
            return _plain(words[:-1])
    raise InputError(f"{url} lists no checksum for {name}. Get the file from its makers' site.")


def _plain(words: list[str]) -> str:
    """Join a checksum's words without leading zeros, since `sum` pads them on some systems."""
    return words[0] if len(words) == 1 else " ".join(word.lstrip("0") or "0" for word in words)


def _checksum(path: Path, method: str) -> str:
    with path.open("rb") as file:
        if method == "sum":
            return _plain(
                subprocess.run(
                    ["sum"], stdin=file, capture_output=True, text=True, check=True
                ).stdout.split()
            )
        start = (
            hashlib.sha1(b"blob %d\0" % path.stat().st_size) if method == "git" else hashlib.md5()
        )
        return hashlib.file_digest(file, lambda: start).hexdigest()
