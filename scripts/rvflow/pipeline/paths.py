"""Where the workflow's files are installed, and the type with which stages declare their outputs."""

from collections.abc import Iterable
from pathlib import Path

from rvflow.runtime.errors import InputError

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the workflow inside the package, and a clone has it at its root.
WORKFLOW = _PACKAGE / "workflow" if (_PACKAGE / "workflow").is_dir() else _PACKAGE.parents[1]


class Output(str):
    """A path from the output folder. It may hold Snakemake's wildcards, as `{set}/genes.tsv` does."""

    __slots__ = ()

    def of(self, set_name: str = "{set}", **wildcards: object) -> str:
        """Return the path for one phenotype set, with any further wildcards filled in."""
        path = str(self)
        for name, value in (wildcards | {"set": set_name}).items():
            path = path.replace(f"{{{name}}}", str(value))
        return path

    def of_sets(self, set_names: Iterable[str]) -> list[str]:
        """Return the path of each of these phenotype sets."""
        return [self.of(name) for name in set_names]

    def of_blocks(self, set_name: str, n_blocks: int, **wildcards: object) -> list[str]:
        """Return the path of each block of genes or variants. A `{block}` is named like 3-of-8."""
        blocks = (f"{number}-of-{n_blocks}" for number in range(1, n_blocks + 1))
        return [self.of(set_name, block=block, **wildcards) for block in blocks]


def made_by(target: str, path: Path) -> Path:
    """Return the path if it exists, and otherwise tell the user to run the target that makes it."""
    if not path.exists():
        raise InputError(
            f"{path} does not exist. Check the path, or make it: rvflow run CONFIG {target}"
        )
    return path
