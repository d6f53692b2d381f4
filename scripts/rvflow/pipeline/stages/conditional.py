"""The stage that tests each hit again, given common variants nearby."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from rvflow.config import conditional
from rvflow.formats.call_formats import with_companions
from rvflow.pipeline.paths import Output
from rvflow.pipeline.stage import WHOLE_RUN, Stage
from rvflow.pipeline.stages.association import Association
from rvflow.pipeline.stages.genotypes import Genotypes
from rvflow.pipeline.stages.phenotypes import Phenotypes


class Conditional(Stage):
    """The variants come from the user's list, or from GWAS summary statistics."""

    name = "conditional"
    SIGNALS = Output("{set}/per_person/clumping/given")
    CLUMPS = Output("{set}/per_person/clumping/answer")
    CONDITIONS = Output("{set}/work/conditions.parquet")
    DOSAGES = Output("{set}/per_person/conditions.h5")
    TABLE = Output("{set}/conditional.tsv")
    WHOLE_TABLE = Output("{set}/per_person/conditional.tsv")

    @cached_property
    def wanted(self) -> dict[str, conditional.Conditional]:
        """The settings of each set that asks for conditional tests."""
        return {name: s.conditional for name, s in self.sets.items() if s.conditional}

    def user_files(self) -> Iterator[tuple[str, list[Path]]]:
        for name in self.wanted:
            yield f"phenotype_sets.{name}.conditional", self.files(name)

    def targets(self) -> dict[str, list[str]]:
        return {target: self.TABLE.of_sets(self.wanted) for target in ("associate", WHOLE_RUN)}

    def report_files(self, name: str) -> dict[str, Any]:
        return {"conditional": self.TABLE.of(name)} if name in self.wanted else {}

    def calls(self, name: str) -> list[list[Path]]:
        """Return each file of other genotypes, with those that belong beside it."""
        settings = self.wanted[name]
        if settings.call_format is None:
            return []
        return [with_companions(path, settings.call_format) for path in settings.call_paths]

    def files(self, name: str) -> list[Path]:
        """Return all the user's files for a set's conditional tests."""
        settings = self.wanted[name]
        groups = [*settings.summary_statistics.values(), *self.calls(name)]
        return [*filter(None, [settings.variants]), *(path for group in groups for path in group)]

    def condition_files(self, name: str) -> dict[str, Any]:
        """Return what a job finds the variants to condition on in."""
        return {
            "store": Genotypes.STORE,
            "cohort": Phenotypes.COHORT.of(name),
            "results": Association.RESULTS.of(name),
            "files": self.files(name),
        }

    def signal_folders(self, name: str) -> dict[str, Any]:
        """Return the GWAS signals unless the variants are listed, and their clumps if asked for."""
        settings = self.wanted[name]
        return {
            "signals": [] if settings.variants else self.SIGNALS.of(name),
            "clumps": self.CLUMPS.of(name) if settings.clumps else [],
        }

    def settings(self, name: str) -> dict[str, Any]:
        settings = self.wanted[name]
        files = [[str(path) for path in group] for group in self.calls(name)]
        genotypes = {"call_format": settings.call_format, "call_files": files}
        return settings.model_dump(mode="json") | genotypes
