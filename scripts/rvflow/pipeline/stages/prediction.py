"""The stage that predicts the traits of held-out people, from polygenic scores and rare variants."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from rvflow.config import prediction
from rvflow.formats.call_formats import with_companions
from rvflow.pipeline.paths import Output
from rvflow.pipeline.resources import Sizes
from rvflow.pipeline.stage import Stage
from rvflow.pipeline.stages.deeprvat import DeepRvat
from rvflow.pipeline.stages.phenotypes import Phenotypes

TABLES = ["metrics", "summary", "effects", "outliers", "enrichment"]
CODING = ["covariates", "categorical", "continuous", "trait_types", "derived", "source_columns"]
READING = ["id_column", "missing_values", "real_negatives"]


class Prediction(Stage):
    """Polygenic scores, and the models that add the discovered genes to them."""

    name = "prediction"
    WEIGHTS = Output("{set}/work/polygenic_weights.parquet")
    MATCHING = Output("{set}/prediction/polygenic_variants.tsv")
    PARTIAL_SCORES = Output("{set}/per_person/polygenic/{file}.h5")
    TABLE = Output("{set}/prediction/{table}.tsv")
    RECORD = Output("{set}/work/prediction.json")
    PREDICTIONS = Output("{set}/per_person/predictions.parquet")

    @cached_property
    def wanted(self) -> dict[str, prediction.Prediction]:
        """The settings of each set that asks for prediction."""
        return {name: s.prediction for name, s in self.sets.items() if s.prediction}

    def user_files(self) -> Iterator[tuple[str, list[Path]]]:
        for name in self.wanted:
            yield f"phenotype_sets.{name}.prediction", self.files(name)

    def targets(self) -> dict[str, list[str]]:
        return {"predict": [self.tables(name)["metrics"] for name in self.wanted]}

    def report_files(self, name: str) -> dict[str, Any]:
        if name not in self.wanted:
            return {}
        files = self.tables(name) | {"record": self.RECORD.of(name)}
        if self.calls(name):
            files["matching"] = self.MATCHING.of(name)
        return {f"prediction_{key}": path for key, path in files.items()}

    def tables(self, name: str) -> dict[str, str]:
        return {table: self.TABLE.of(name, table=table) for table in TABLES}

    def traits(self, name: str) -> list[str]:
        """Return the traits to predict, which are by default all of the set's."""
        return self.wanted[name].traits or self.sets[name].traits

    def _of_predicted(self, name: str, by_trait: dict[str, Any]) -> dict[str, Any]:
        return {trait: by_trait[trait] for trait in self.traits(name) if trait in by_trait}

    def scoring_files(self, name: str) -> dict[str, Path]:
        """Return, by trait, the file of weights for a polygenic score that rvflow computes."""
        return self._of_predicted(name, self.wanted[name].polygenic_scores.scoring_files)

    def score_columns(self, name: str) -> dict[str, str]:
        """Return, by trait, the column of a polygenic score that the user has computed."""
        return self._of_predicted(name, self.wanted[name].polygenic_scores.columns)

    def score_tables(self, name: str) -> list[Path]:
        """Return the tables that hold those columns."""
        tables = self.wanted[name].polygenic_scores.tables or self.plan[Phenotypes].tables
        return tables if self.score_columns(name) else []

    def calls(self, name: str) -> list[list[Path]]:
        """Return each genotype file for polygenic scores, with those that belong beside it."""
        scores = self.wanted[name].polygenic_scores
        if scores.call_format is None or not self.scoring_files(name):
            return []
        return [with_companions(path, scores.call_format) for path in scores.call_paths]

    def genotype_files(self, name: str) -> list[Path]:
        return [path for files in self.calls(name) for path in files]

    def files(self, name: str) -> list[Path]:
        """Return all the user's files for a set's prediction."""
        scores = [*self.score_tables(name), *self.scoring_files(name).values()]
        return [*scores, *self.genotype_files(name)]

    def polygenic_files(self, name: str) -> dict[str, list[Path]]:
        """Return what a job needs to match the scoring files to the genotypes."""
        scoring_files = list(self.scoring_files(name).values())
        return {"scoring_files": scoring_files, "calls": self.genotype_files(name)}

    def partial_scores(self, name: str) -> list[str]:
        """Return each genotype file's part of the polygenic scores."""
        return [self.PARTIAL_SCORES.of(name, file=n) for n in range(len(self.calls(name)))]

    def learned_scores(self, name: str) -> dict[str, Any]:
        """Return DeepRVAT's gene scores and folds, if the set tests them."""
        if "deeprvat" not in self.sets[name].methods:
            return {"scores": []}
        deeprvat = self.plan[DeepRvat]
        return {"scores": deeprvat.scores(name), "folds": deeprvat.files(name)["folds"]}

    def matching_settings(self, name: str) -> dict[str, Any]:
        scores = self.wanted[name].polygenic_scores
        return scores.model_dump(include={"min_matched", "strand_ambiguous"}) | {
            "scoring_files": {trait: str(path) for trait, path in self.scoring_files(name).items()},
            "call_format": scores.call_format,
        }

    def reading_settings(self, name: str) -> dict[str, Any]:
        settings = self.plan[Phenotypes].cohort_settings(name)
        return {key: settings[key] for key in READING}

    def coding_settings(self, name: str) -> dict[str, Any]:
        settings = self.plan[Phenotypes].cohort_settings(name)
        return {key: settings[key] for key in CODING} | {"traits": self.traits(name)}

    def settings(self, name: str) -> dict[str, Any]:
        keys = {"extreme_share", "bootstraps", "random_seed"}
        return self.wanted[name].model_dump(include=keys) | {"traits": self.traits(name)}

    def listing_mb(self, mb: Sizes) -> float:
        """Estimate one genotype file's variants, and a block of its dosages."""
        return min(mb.largest("calls"), 4000)

    def prediction_seconds(self, mb: Sizes) -> float:
        sizes = self.plan[Phenotypes]
        return sizes.n_traits(mb) * min(0.15 * sizes.cohort_mb(mb), 20)

    def prediction_mb(self, mb: Sizes) -> float:
        cohort_mb = self.plan[Phenotypes].cohort_mb(mb)
        first_worker = 600 + 4 * cohort_mb + mb.polygenic + 3 * mb.largest("scores")
        return first_worker + (mb.threads - 1) * min(200 + 4 * cohort_mb, 1000)
