"""The files and settings of phenotype prediction. Paths start at the output folder."""

from pathlib import Path
from typing import Any

from rvflow.config.prediction import Prediction
from rvflow.pipeline.plan import Plan, require_files, with_companions

TABLES = ["metrics", "summary", "effects", "outliers", "enrichment"]
CODING = ["covariates", "categorical", "continuous", "trait_types", "derived", "source_columns"]
READING = ["id_column", "missing_values", "real_negatives"]


class PredictionPlan:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.sets: dict[str, Prediction] = {
            name: own.prediction for name, own in plan.sets.items() if own.prediction
        }

    def check(self) -> None:
        require_files(
            {
                f"phenotype_sets.{name}.prediction": [
                    *self.score_tables(name),
                    *self.scoring_files(name).values(),
                    *self.genotype_files(name),
                ]
                for name in self.sets
            }
        )

    def traits(self, name: str) -> list[str]:
        return self.sets[name].traits or self._plan.sets[name].traits

    def _of_predicted(self, name: str, by_trait: dict[str, Any]) -> dict[str, Any]:
        return {trait: by_trait[trait] for trait in self.traits(name) if trait in by_trait}

    def scoring_files(self, name: str) -> dict[str, Path]:
        return self._of_predicted(name, self.sets[name].polygenic_scores.scoring_files)

    def score_columns(self, name: str) -> dict[str, str]:
        return self._of_predicted(name, self.sets[name].polygenic_scores.columns)

    def score_tables(self, name: str) -> list[Path]:
        assert self._plan.config.phenotypes is not None
        tables = self.sets[name].polygenic_scores.tables or self._plan.config.phenotypes.tables
        return tables if self.score_columns(name) else []

    def calls(self, name: str) -> list[list[Path]]:
        """Each genotype file, with those beside it."""
        own = self.sets[name].polygenic_scores
        if own.call_format is None or not self.scoring_files(name):
            return []
        return [with_companions(path, own.call_format) for path in own.call_paths]

    def genotype_files(self, name: str) -> list[Path]:
        return [path for files in self.calls(name) for path in files]

    def partial_scores(self, name: str) -> list[str]:
        return [f"{name}/per_person/polygenic/{n}.h5" for n in range(len(self.calls(name)))]

    def tables(self, name: str) -> dict[str, str]:
        return {table: f"{name}/prediction/{table}.tsv" for table in TABLES}

    def for_report(self, name: str) -> dict[str, str]:
        if name not in self.sets:
            return {}
        files = self.tables(name) | {"record": f"{name}/work/prediction.json"}
        if self.calls(name):
            files["matching"] = f"{name}/prediction/polygenic_variants.tsv"
        return {f"prediction_{key}": path for key, path in files.items()}

    def matching_settings(self, name: str) -> dict[str, Any]:
        own = self.sets[name].polygenic_scores
        return own.model_dump(include={"min_matched", "strand_ambiguous"}) | {
            "scoring_files": {trait: str(path) for trait, path in self.scoring_files(name).items()},
            "call_format": own.call_format,
        }

    def reading_settings(self, name: str) -> dict[str, Any]:
        return {key: self._plan.cohort_settings(name)[key] for key in READING}

    def coding_settings(self, name: str) -> dict[str, Any]:
        settings = self._plan.cohort_settings(name)
        return {key: settings[key] for key in CODING} | {"traits": self.traits(name)}

    def settings(self, name: str) -> dict[str, Any]:
        keys = {"extreme_share", "bootstraps", "random_seed"}
        return self.sets[name].model_dump(include=keys) | {"traits": self.traits(name)}
