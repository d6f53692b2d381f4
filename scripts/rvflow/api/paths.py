"""Paths as a notebook gives them."""

from pathlib import Path

from rvflow.errors import InputError

PathLike = str | Path


def absolute(path: PathLike) -> Path:
    """It then outlasts a change of the working folder."""
    return Path(path).expanduser().absolute()


def made_by(target: str, path: Path) -> Path:
    if not path.exists():
        raise InputError(
            f"{path} does not exist. Check the path, or make it: rvflow run CONFIG {target}"
        )
    return path
