"""Every stored file names its kind and format version, and every reader checks both."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py

from rvflow import __version__
from rvflow.runtime.errors import InputError
from rvflow.runtime.files import atomic, reading

# In HDF5's older layout, a flipped bit in a column's name or type changes what is read, unnoticed.
CHECKSUMMED = "v110", "v110"
FORMAT_VERSIONS = {
    "genotype store": 1,
    "variant QC table": 1,
    "gene table": 1,
    "annotation table": 1,
    "variant-gene table": 1,
    "transcript table": 1,
    "annotation block": 1,
    "annotation cache": 1,
    "DeepSEA components": 1,
    "cohort": 1,
    "frequency table": 1,
    "test table": 1,
    "quantile table": 1,
    "condition table": 1,
    "condition dosages": 1,
    "gene results": 1,
    "training data": 1,
    "model": 1,
    "scores": 1,
    "variant scores": 1,
    "polygenic weights": 1,
    "polygenic scores": 1,
    "SNP table": 1,
    "block predictions": 1,
    "whole-genome predictions": 1,
}


def stamp(kind: str) -> dict[str, str]:
    """Return the metadata that marks a file as this kind, in today's format version."""
    return {
        "rvflow_format": kind,
        "rvflow_format_version": str(FORMAT_VERSIONS[kind]),
        "rvflow_version": __version__,
    }


def check_stamp(path: Path, found: Mapping[str, Any], kind: str) -> None:
    """Raise an InputError unless the metadata `found` has this kind and a version that we read."""
    if found.get("rvflow_format") != kind:
        raise InputError(f"{path} is not an rvflow {kind}. Check the path.")
    version = found["rvflow_format_version"]
    if version != str(FORMAT_VERSIONS[kind]):
        raise InputError(
            f"{path} is a {kind} of format version {version}, written by rvflow "
            f"{found['rvflow_version']}. rvflow {__version__} reads version "
            f"{FORMAT_VERSIONS[kind]}. Upgrade rvflow."
        )


@contextmanager
def create_hdf5(path: Path, kind: str) -> Iterator[h5py.File]:
    """Yield a new, stamped HDF5 file, which appears at `path` only once it is complete."""
    with atomic(path) as draft, h5py.File(draft, "w", libver=CHECKSUMMED) as file:
        file.attrs.update(stamp(kind))
        yield file


def open_hdf5(path: Path, kind: str) -> h5py.File:
    # Finished files never change, and many cluster file systems cannot lock.
    """Open an HDF5 file for reading, after checking its kind and format version."""
    with reading_hdf5(path):
        file = h5py.File(path, "r", locking=False)
        check_stamp(path, dict(file.attrs), kind)
    return file


@contextmanager
def reading_hdf5(path: Path) -> Iterator[None]:
    """Report a file that cannot be read as an InputError, also where its structure is damaged."""
    with reading(path):
        try:
            yield
        except (KeyError, RuntimeError) as error:
            raise OSError(*error.args) from None
