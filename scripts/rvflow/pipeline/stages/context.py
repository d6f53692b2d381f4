"""The stage that sets a set's hits beside other studies, the GWAS Catalog and gene lists."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from rvflow.config import context
from rvflow.pipeline.paths import Output
from rvflow.pipeline.stage import Stage
from rvflow.pipeline.stages.association import Association

TABLES = ["replication", "replication_by_rank", "known", "gene_lists", "other_sets"]


class Context(Stage):
    """One job for each set writes all its tables."""

    name = "context"
    TABLE = Output("{set}/context/{table}.tsv")
    RECORD = Output("{set}/work/context.json")

    @cached_property
    def wanted(self) -> dict[str, context.Context]:
        """The settings of each set that asks for context."""
        return {name: s.context for name, s in self.sets.items() if s.context}

    def user_files(self) -> Iterator[tuple[str, list[Path]]]:
        for name in self.wanted:
            yield f"phenotype_sets.{name}.context", self.files(name)

    def targets(self) -> dict[str, list[str]]:
        return {"compare": [self.tables(name)["replication"] for name in self.wanted]}

    def report_files(self, name: str) -> dict[str, Any]:
        files = self.tables(name) | {"record": self.RECORD.of(name)}
        return {f"context_{key}": path for key, path in files.items() if name in self.wanted}

    def tables(self, name: str) -> dict[str, str]:
        return {table: self.TABLE.of(name, table=table) for table in TABLES}

    def files(self, name: str) -> list[Path]:
        """Return the user's studies, catalog and gene lists for a set."""
        settings = self.wanted[name]
        studies = [path for study in settings.studies.values() for path in study.files]
        catalog = [settings.gwas_catalog.table] if settings.gwas_catalog else []
        return [*studies, *catalog, *settings.gene_lists.values()]

    def other_results(self, name: str) -> list[str]:
        """Return the results of the sets that this one is compared with."""
        return Association.RESULTS.of_sets(self.wanted[name].compare_with)
