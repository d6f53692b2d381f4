"""The stage that looks inside each hit: its variants, positions, carrier groups and drivers."""

from typing import Any

from rvflow.config.methods import REGENIE_SETS
from rvflow.pipeline.paths import Output
from rvflow.pipeline.resources import Sizes
from rvflow.pipeline.stage import WHOLE_RUN, Stage
from rvflow.pipeline.stages.association import Association
from rvflow.pipeline.stages.deeprvat import DeepRvat
from rvflow.pipeline.stages.phenotypes import Phenotypes


class Hits(Stage):
    """Each table can be shared, and has a whole version under `per_person`."""

    name = "hits"
    VARIANTS = Output("{set}/hit_variants.tsv")
    ALL_VARIANTS = Output("{set}/per_person/hit_variants.tsv")
    POSITIONS = Output("{set}/hit_positions.tsv")
    ALL_POSITIONS = Output("{set}/per_person/hit_positions.tsv")
    CARRIERS = Output("{set}/hit_carriers.tsv")
    ALL_CARRIERS = Output("{set}/per_person/hit_carriers.tsv")
    DRIVERS = Output("{set}/drivers.tsv")
    ALL_DRIVERS = Output("{set}/per_person/drivers.tsv")
    SHAREABLE_DRIVERS = Output("{set}/per_person/shared_drivers.tsv")
    OVERLAPS = Output("{set}/hit_overlaps.tsv")
    SCORES = Output("{set}/work/hit_scores.parquet")

    def targets(self) -> dict[str, list[str]]:
        tables = [*self.VARIANTS.of_sets(self.sets), *self.CARRIERS.of_sets(self.sets)]
        tables += self.DRIVERS.of_sets(self.plan[DeepRvat].scored)
        return {"associate": tables, WHOLE_RUN: tables}

    def report_files(self, name: str) -> dict[str, Any]:
        drivers = {"drivers": self.DRIVERS.of(name)} if self.sets[name].is_scored else {}
        return drivers | {
            "variants": self.VARIANTS.of(name),
            "overlaps": self.OVERLAPS.of(name),
            "carriers": self.CARRIERS.of(name),
            "hit_scores": self.SCORES.of(name),
        }

    def variant_scores(self, name: str) -> str | list[str]:
        """Return the table of each variant's learned score, if the set has one."""
        return DeepRvat.VARIANT_SCORES.of(name) if self.sets[name].is_scored else []

    def shared_methods(self, name: str) -> dict[str, dict[str, Any]]:
        """Return, by method, the settings behind the masks whose results the set shares."""
        chosen, association = self.sets[name], self.plan[Association]
        methods = association.all_method_settings(name)
        masks = association.method_settings(name, "burden_skat")
        if chosen.trains and not chosen.seed_genes:
            methods["burden_skat"] = masks
        if REGENIE_SETS in chosen.methods:
            methods[REGENIE_SETS] = masks
        return methods

    def hit_seconds(self, mb: Sizes) -> float:
        return 30 + 5 * self.plan[Phenotypes].n_traits(mb)

    def hit_mb(self, mb: Sizes) -> float:
        return 800 + 2 * self.plan[Phenotypes].cohort_mb(mb)
