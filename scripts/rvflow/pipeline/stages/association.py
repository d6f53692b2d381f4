"""The stage that tests every gene with each of a set's methods, and writes the result tables."""

from dataclasses import asdict
from typing import Any

from rvflow.config.methods import METHOD_SETTINGS
from rvflow.pipeline.paths import Output
from rvflow.pipeline.resources import Sizes
from rvflow.pipeline.stage import WHOLE_RUN, Stage
from rvflow.pipeline.stages.genotypes import Genotypes
from rvflow.pipeline.stages.phenotypes import Phenotypes
from rvflow.runtime.code_versions import code_version

POOLED = "monti_pooled"
MOST_SCORE_BLOCKS = 16  # even a biobank's take only minutes each
TRAITS_PER_GENE_BLOCK = 40
READING_IN_TRAITS = 5  # reading a gene costs as much as testing it for so many traits
METHOD_COSTS = {"burden_skat": 1, "staar": 8}  # the others' blocks are the same in every set
SCORE_TEST_SECONDS = {"deeprvat": 0.005, "omnibus": 0.1}  # for each megabyte of scores and trait


class Association(Stage):
    """The tests of masks and of learned scores."""

    name = "association"
    QUANTILES = Output("{set}/work/quantiles.parquet")
    OUTCOMES = Output("{set}/per_person/tests/{method}/{block}.parquet")
    TESTS = Output("{set}/tests.tsv.gz")
    WITHHELD = Output("{set}/per_person/withheld_tests.tsv.gz")
    GENE_TABLE = Output("{set}/genes.tsv")
    INFLATION = Output("{set}/inflation.tsv")
    RESULTS = Output("{set}/work/genes.parquet")

    def targets(self) -> dict[str, list[str]]:
        return {target: self.GENE_TABLE.of_sets(self.sets) for target in ("associate", WHOLE_RUN)}

    def report_files(self, name: str) -> dict[str, Any]:
        return {"results": self.RESULTS.of(name), "outcomes": self.outcomes(name)}

    @property
    def n_score_blocks(self) -> int:
        """How many jobs split the genes to score them, and for the methods without a cost."""
        return self.plan[Genotypes].n_gene_blocks(1, MOST_SCORE_BLOCKS)

    def block_outcomes(self, name: str, method: str) -> list[str]:
        """Return the files of one method's results, one for each block of genes."""
        n_blocks = self.n_score_blocks
        if method in METHOD_COSTS:
            traits = (len(self.sets[name].traits) + READING_IN_TRAITS) / TRAITS_PER_GENE_BLOCK
            n_blocks = self.plan[Genotypes].n_gene_blocks(traits * METHOD_COSTS[method])
        return self.OUTCOMES.of_blocks(name, n_blocks, method=method)

    def outcomes(self, name: str) -> list[str]:
        """Return the files of the finished results of all a set's methods."""
        folders = [POOLED if method == "monti" else method for method in self.sets[name].methods]
        return [path for folder in folders for path in self.block_outcomes(name, folder)]

    def method_files(self, name: str, *methods: str) -> dict[str, str]:
        """Return what these methods, or all of the set's, read besides their genes."""
        uses_ranks = "staar" in (methods or self.sets[name].methods)
        return {"quantiles": self.QUANTILES.of(name)} if uses_ranks else {}

    def method_settings(self, name: str, method: str) -> dict[str, Any]:
        chosen = self.sets[name]
        settings = asdict(getattr(chosen, method))
        if method == "staar" and chosen.staar.annotations is None:
            settings["annotations"] = chosen.deeprvat.annotations
        return settings

    def all_method_settings(self, name: str) -> dict[str, dict[str, Any]]:
        """Return the settings of each of the set's methods that tests masks."""
        methods = [method for method in self.sets[name].methods if method in METHOD_SETTINGS]
        return {method: self.method_settings(name, method) for method in methods}

    def method_code(self, name: str) -> str:
        """Return the digest of those methods' code, which a job imports by name."""
        return code_version(*(f"association/methods/{m}" for m in self.all_method_settings(name)))

    def result_settings(self, name: str) -> dict[str, Any]:
        return self.sets[name].model_dump(include={"traits", "methods", "alpha", "correction"})

    def n_methods(self, mb: Sizes) -> int:
        return len(self.sets[mb.wildcards.set].methods)

    def _n_tests(self, mb: Sizes) -> int:
        """Estimate the tests of one gene and trait."""
        chosen = self.sets[mb.wildcards.set]
        masks = len(chosen.burden_skat.masks) * max(len(chosen.burden_skat.max_mafs), 1)
        return {
            "burden_skat": masks * len(chosen.burden_skat.tests),
            "staar": 1000 if chosen.staar.every_part else 70,
        }.get(mb.wildcards.method, 7)

    def gene_test_mb(self, mb: Sizes) -> float:
        sizes, largest_gene = self.plan[Phenotypes], min(mb.store / 20, 2000)
        outcomes = 400 * self._n_tests(mb) * sizes.million_pairs(mb) * mb.fraction
        return 700 + 1.1 * sizes.cohort_mb(mb) + largest_gene + outcomes

    def gene_test_seconds(self, mb: Sizes) -> float:
        sizes = self.plan[Phenotypes]
        # Only the store's size tells of missing calls.
        per_trait = 1.5 * self._n_tests(mb) * sizes.million_variants(mb) + 0.02 * mb.store
        return 20 + sizes.n_traits(mb) * per_trait * mb.fraction

    def score_test_mb(self, mb: Sizes) -> float:
        sizes = self.plan[Phenotypes]
        outcomes = 1500 * sizes.million_pairs(mb) * mb.fraction
        return 500 + 1.1 * sizes.cohort_mb(mb) + mb.scores + outcomes

    def score_test_seconds(self, mb: Sizes) -> float:
        per_mb = SCORE_TEST_SECONDS[mb.wildcards.method] * self.plan[Phenotypes].n_traits(mb)
        return 10 + per_mb * mb.scores
