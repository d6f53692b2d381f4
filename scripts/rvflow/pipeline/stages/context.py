"""The files that put a set's hits in context. Paths start at the output folder."""

from pathlib import Path

from rvflow.config.context import Context
from rvflow.pipeline.plan import Plan, require_files

TABLES = ["replication", "replication_by_rank", "known", "gene_lists", "other_sets"]


class ContextPlan:
    def __init__(self, plan: Plan) -> None:
        self.sets: dict[str, Context] = {
            name: own.context for name, own in plan.sets.items() if own.context
        }

    def check(self) -> None:
        require_files({f"phenotype_sets.{name}.context": self.files(name) for name in self.sets})

    def files(self, name: str) -> list[Path]:
        own = self.sets[name]
        studies = [path for study in own.studies.values() for path in study.files]
        catalog = [own.gwas_catalog.table] if own.gwas_catalog else []
        return [*studies, *catalog, *own.gene_lists.values()]

    def other_results(self, name: str) -> list[str]:
        return [f"{other}/work/genes.parquet" for other in self.sets[name].compare_with]

    def tables(self, name: str) -> dict[str, str]:
        return {table: f"{name}/context/{table}.tsv" for table in TABLES}

    def for_report(self, name: str) -> dict[str, str]:
        files = self.tables(name) | {"record": f"{name}/work/context.json"}
        return {f"context_{key}": path for key, path in files.items() if name in self.sets}
