"""Paths as a notebook gives them."""

from pathlib import Path

from rvflow.pipeline.paths import made_by
from rvflow.pipeline.stages.genotypes import Genotypes
from rvflow.runtime.errors import InputError
from rvflow.runtime.lineage import Lineage

PathLike = str | Path


def absolute(path: PathLike) -> Path:
    """Return the path in a form that outlasts a change of the working folder."""
    return Path(path).expanduser().absolute()


class RunFiles:
    """Hands out the files of an output folder, as long as they all belong to one run."""

    def __init__(self, results: Path) -> None:
        self._results = results
        self._versions: dict[Path, int] = {}

    def get(self, target: str, name: str) -> Path:
        """Return the path of a file that the workflow's `target` makes, from its path in the folder."""
        # What a notebook keeps in memory must not be mixed with the files of a later run.
        for path, version in self._versions.items():
            if not path.exists() or path.stat().st_mtime_ns != version:
                raise InputError(f"{path} has changed since it was opened. Open it again.")
        if (path := made_by(target, self._results / name)) not in self._versions:
            Lineage(self._results).check_belongs(name)
            read = filter(Path.exists, [path, self._results / Genotypes.STORE])
            self._versions |= {file: file.stat().st_mtime_ns for file in read}
        return path
