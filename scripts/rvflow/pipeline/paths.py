"""Paths of results. They start at the output folder, and each is declared by the stage that makes it."""

from collections.abc import Iterable


class Output(str):
    """A path that may hold Snakemake's wildcards, such as `{set}/genes.tsv`."""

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
        """Return the paths of all jobs that share some work. Their `{block}` is named like 3-of-8."""
        blocks = (f"{number}-of-{n_blocks}" for number in range(1, n_blocks + 1))
        return [self.of(set_name, block=block, **wildcards) for block in blocks]
