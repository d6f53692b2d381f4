"""The stage that chooses each set's people, fits its null models and counts its alleles."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rvflow.pipeline.paths import Output
from rvflow.pipeline.resources import Sizes, megabytes
from rvflow.pipeline.stage import Stage
from rvflow.pipeline.stages.annotation import Annotation
from rvflow.pipeline.stages.genotypes import Genotypes

CODING_KEYS = {"traits", "covariates", "categorical", "continuous", "trait_types", "correct_tails"}


class Phenotypes(Stage):
    """Ancestry, and for each set its cohort and the variants that qualify in it."""

    name = "phenotypes"
    ANCESTRY = Output("per_person/ancestry.tsv")
    COHORT = Output("{set}/per_person/cohort.h5")
    PEOPLE = Output("{set}/per_person/people.tsv")
    # In a set with a whole-genome model, the cohort before it gets its offsets.
    UNADJUSTED = Output("{set}/per_person/step1/cohort.h5")
    UNADJUSTED_PEOPLE = Output("{set}/per_person/step1/people.tsv")
    FREQUENCIES = Output("{set}/work/frequencies.parquet")

    def user_files(self) -> Iterator[tuple[str, list[Path]]]:
        yield "ancestry", self.ancestry_files
        yield from ((f"phenotype_sets.{name}", self.cohort_files(name)) for name in self.sets)
        yield "phenotypes.tables", self.tables

    @property
    def tables(self) -> list[Path]:
        return self.config.phenotypes.tables if self.config.phenotypes else []

    @property
    def ancestry_files(self) -> list[Path]:
        """The user's files that decide each person's ancestry."""
        ancestry = self.config.ancestry
        if ancestry and ancestry.reference and self.config.phenotypes:
            return [ancestry.reference, *self.tables]
        return [ancestry.probabilities] if ancestry and ancestry.probabilities else []

    def ancestry_settings(self) -> dict[str, Any]:
        ancestry, phenotypes = self.config.ancestry, self.config.phenotypes
        assert ancestry is not None
        return ancestry.model_dump(mode="json") | {
            "tables": [str(path) for path in self.ancestry_files[1:]],
            "id_column": phenotypes and phenotypes.id_column,
            "missing_values": phenotypes.missing_values if phenotypes else [],
        }

    def _derived(self, name: str) -> dict[str, Any]:
        assert self.config.phenotypes is not None
        chosen = self.sets[name]
        return self.config.phenotypes.needed_for([*chosen.traits, *chosen.covariates])

    def cohort_files(self, name: str) -> list[Path]:
        """Return the user's files that decide a set's people and values."""
        chosen, kinship = self.sets[name], self.config.kinship
        code_files = [
            path
            for rule in self._derived(name).values()
            for codes in rule.code_lists
            for path in (codes.codes_file, codes.table)
        ]
        return [
            *self.tables,
            *chosen.people.keep,
            *chosen.people.remove,
            *(chosen.prediction.test_people if chosen.prediction else []),
            *filter(None, [kinship.table if kinship else None, *code_files]),
        ]

    def cohort_settings(self, name: str) -> dict[str, Any]:
        """Return the arguments of `prepare_cohort` for a set."""
        chosen, phenotypes, kinship = self.sets[name], self.config.phenotypes, self.config.kinship
        assert phenotypes is not None
        derived = self._derived(name)
        return {
            **chosen.model_dump(include=CODING_KEYS),
            **chosen.people.model_dump(mode="json"),
            **phenotypes.model_dump(mode="json", exclude={"derived"}),
            "unrelated": chosen.removes_relatives,
            "models_relatives": chosen.whole_genome is not None,
            "firth": chosen.binary_test == "firth",
            **({"held_out": chosen.prediction.split} if chosen.prediction else {}),
            "rank_normalized": chosen.rank_normalize,
            "derived": {column: rule.rule for column, rule in derived.items()},
            "source_columns": [source for rule in derived.values() for source in rule.sources],
            **(
                {"kinship": str(kinship.table), "kinship_threshold": kinship.threshold}
                if kinship
                else {}
            ),
        }

    def prunes(self, name: str) -> bool:
        """Say whether a set drops the variants that mark an ancestry."""
        chosen = self.sets[name]
        takes_all_ancestries = bool(self.config.ancestry) and chosen.people.ancestry is None
        return takes_all_ancestries and chosen.pruning.enabled

    def pruning_settings(self, name: str) -> dict[str, Any] | None:
        if not self.prunes(name):
            return None
        chosen = self.sets[name]
        max_maf = max(self.widest_filter(name)["max_maf"], chosen.deeprvat.training_max_maf)
        return {"settings": asdict(chosen.pruning), "max_maf": max_maf}

    def variant_filter(self, name: str) -> dict[str, Any]:
        """Return the rule for which variants qualify in a set."""
        chosen = self.sets[name]
        if trainer := self.config.trainer(name):  # its inputs decide whether CADD filters
            chosen = chosen.model_copy(update={"deeprvat": self.sets[trainer].deeprvat})
        return asdict(chosen.variant_filter)

    def widest_filter(self, name: str) -> dict[str, Any]:
        """Return that rule with the highest MAF limit that any of the set's masks has."""
        chosen = self.sets[name]
        max_maf = max([chosen.variants.max_maf, *chosen.burden_skat.max_mafs])
        return self.variant_filter(name) | {"max_maf": max_maf}

    def gene_files(self, name: str) -> dict[str, str]:
        """Return what a job reads a set's genes from."""
        return {
            "store": Genotypes.STORE,
            "annotations": Annotation.ANNOTATIONS,
            "frequencies": self.FREQUENCIES.of(name),
        }

    # The requests of later rules follow these sizes. The constants come from docs/sizing.md.

    def n_traits(self, mb: Sizes) -> int:
        return len(self.sets[mb.wildcards.set].traits)

    def million_variants(self, mb: Sizes) -> float:
        return mb.frequencies / 7

    def million_pairs(self, mb: Sizes) -> float:
        """Estimate the pairs of a gene and a trait."""
        return self.n_traits(mb) * mb.genes / 29

    def cohort_mb(self, mb: Sizes) -> float:
        """Estimate the cohort in memory, where it has the offsets of one chromosome at a time."""
        if self.sets[mb.wildcards.set].whole_genome:
            return 1.6 * megabytes(self.UNADJUSTED.of(mb.wildcards.set))
        return mb.cohort
