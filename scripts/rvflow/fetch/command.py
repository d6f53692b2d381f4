"""`rvflow fetch`: each resource goes into a folder of its name, and what is there already stays."""

import gzip
import logging
import shutil
import tarfile
from collections.abc import Sequence
from pathlib import Path

import pysam

from rvflow.fetch.catalog import ELSEWHERE, Download, resources
from rvflow.fetch.download import download
from rvflow.runtime.errors import InputError, Problems, suggestion
from rvflow.runtime.files import atomic, reading

log = logging.getLogger(__name__)


def fetch_resources(
    build: str, folder: Path, names: Sequence[str], mirror: str | None, list_only: bool
) -> None:
    """List the named resources and, unless `list_only`, download them into `folder`.

    Without names, all resources are listed and those with an open licence are downloaded.
    """
    known = resources(build)
    for name in names:
        if name not in known and name not in ELSEWHERE:
            raise InputError(
                f"No resource is named '{name}'. {suggestion(name, [*known, *ELSEWHERE])}"
            )
    chosen = [
        name for name, resource in known.items() if (name in names if names else resource.is_open)
    ]
    for name, resource in known.items():
        if name in chosen or not names:
            note = "" if name in chosen else "; fetched only if you name it"
            print(f"{name}: about {resource.size}, licence {resource.licence}{note}", flush=True)
    for name, (where, licence) in ELSEWHERE.items():
        if name in names or not names:
            print(f"{name}: licence {licence}; get it yourself: {where}", flush=True)
    if list_only:
        return
    problems = Problems()
    for name in chosen:
        with problems.collect():
            for wanted in known[name].downloads:
                _fetch(wanted, folder / name, mirror)
            print(
                f"{name} is ready. Set {known[name].key}: {folder.absolute() / name / known[name].value}",
                flush=True,
            )
    problems.raise_any()


def _fetch(wanted: Download, folder: Path, mirror: str | None) -> None:
    """Download one file and unpack or index it, unless the result is there already."""
    path = folder / wanted.url.rpartition("/")[2]
    product = {
        "gunzip": path.with_suffix(""),
        "untar": folder / "cache",
        "index": Path(f"{path}.tbi"),
    }.get(wanted.then, path)
    if product.exists():
        return
    was_there = path.exists()  # perhaps the user's own download, which must stay
    if not was_there:
        log.info(f"Downloading {path.name}")
        download(wanted, path, mirror)
    if wanted.then == "keep":
        return
    with reading(path), atomic(product) as draft:
        if wanted.then == "index":
            pysam.tabix_index(str(path), seq_col=0, start_col=1, end_col=1, index=str(draft))
        elif wanted.then == "untar":
            with tarfile.open(path) as archive:
                archive.extractall(draft, filter="data")
        else:
            with gzip.open(path) as packed, draft.open("wb") as plain:
                shutil.copyfileobj(packed, plain)
    if wanted.then != "index" and not was_there:
        path.unlink()
