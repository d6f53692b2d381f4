"""The stage that tests every gene with each of a set's methods, and writes the result tables."""

from collections.abc import Sequence
from typing import Any

from rvflow.config.methods import MASK_METHODS, METHODS
from rvflow.pipeline.paths import Output
from rvflow.pipeline.resources import Sizes
from rvflow.pipeline.stage import WHOLE_RUN, Stage
from rvflow.pipeline.stages.genotypes import Genotypes
from rvflow.pipeline.stages.phenotypes import Phenotypes
from rvflow.runtime.code_versions import code_version

MOST_SCORE_BLOCKS = 16  # even a biobank's take only minutes each
TRAITS_PER_GENE_BLOCK = 40
READING_IN_TRAITS = 5  # reading a gene costs as much as testing it for so many traits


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
        """Return the files of one method's tests, one for each block of genes."""
        n_blocks = self.n_score_blocks
        if cost := METHODS[method].relative_cost:
            traits = (len(self.sets[name].traits) + READING_IN_TRAITS) / TRAITS_PER_GENE_BLOCK
            n_blocks = self.plan[Genotypes].n_gene_blocks(traits * cost)
        return self.OUTCOMES.of_blocks(name, n_blocks, method=method)

    def pooled_outcomes(self, name: str, method: str) -> list[str]:
        """Return the same files with their final p-values, for a method that pools genes."""
        return self.OUTCOMES.of_blocks(name, self.n_score_blocks, method=f"{method}_pooled")

    def outcomes(self, name: str) -> list[str]:
        """Return the files of the finished tests of all a set's methods."""
        paths = []
        for method in self.sets[name].methods:
            finished = self.pooled_outcomes if METHODS[method].pools_genes else self.block_outcomes
            paths += finished(name, method)
        return paths

    def method_files(self, name: str, *methods: str) -> dict[str, str]:
        """Return what these methods, or all of the set's, read besides their genes."""
        needed = any(METHODS[m].needs_quantiles for m in methods or self.sets[name].methods)
        return {"quantiles": self.QUANTILES.of(name)} if needed else {}

    def ranked_annotations(self, name: str) -> list[Sequence[str] | None]:
        """Return the annotations to rank for each method that needs quantiles. None is all scores."""
        methods = self.all_method_settings(name)
        return [methods[m]["annotations"] for m in methods if METHODS[m].needs_quantiles]

    def method_settings(self, name: str, method: str) -> dict[str, Any]:
        """Return the settings that the jobs of a method that tests masks receive."""
        return METHODS[method].job_settings(self.sets[name])

    def all_method_settings(self, name: str) -> dict[str, dict[str, Any]]:
        """Return the settings of each of the set's methods that tests masks."""
        methods = [method for method in self.sets[name].methods if method in MASK_METHODS]
        return {method: self.method_settings(name, method) for method in methods}

    def method_code(self, name: str) -> str:
        """Return the digest of those methods' code, which a job imports by name."""
        return code_version(*(f"association/methods/{m}" for m in self.all_method_settings(name)))

    def result_settings(self, name: str) -> dict[str, Any]:
        """Return the settings that decide the result tables."""
        return self.sets[name].model_dump(include={"traits", "methods", "alpha", "correction"})

    def n_methods(self, mb: Sizes) -> int:
        return len(self.sets[mb.wildcards.set].methods)

    def _n_tests(self, mb: Sizes) -> int:
        return METHODS[mb.wildcards.method].n_tests(self.sets[mb.wildcards.set])

    def gene_test_mb(self, mb: Sizes) -> float:
        """Estimate the peak memory of a job that tests masks."""
        sizes, largest_gene = self.plan[Phenotypes], min(mb.store / 20, 2000)
        outcomes = 400 * self._n_tests(mb) * sizes.million_pairs(mb) * mb.fraction
        return 700 + 1.1 * sizes.cohort_mb(mb) + largest_gene + outcomes

    def gene_test_seconds(self, mb: Sizes) -> float:
        """Estimate the CPU time of a job that tests masks."""
        sizes = self.plan[Phenotypes]
        # Only the store's size tells of missing calls.
        per_trait = 1.5 * self._n_tests(mb) * sizes.million_variants(mb) + 0.02 * mb.store
        return 20 + sizes.n_traits(mb) * per_trait * mb.fraction

    def score_test_mb(self, mb: Sizes) -> float:
        """Estimate the peak memory of a job that tests scores."""
        sizes = self.plan[Phenotypes]
        outcomes = 1500 * sizes.million_pairs(mb) * mb.fraction
        return 500 + 1.1 * sizes.cohort_mb(mb) + mb.scores + outcomes

    def score_test_seconds(self, mb: Sizes) -> float:
        """Estimate the CPU time of a job that tests scores."""
        per_mb = METHODS[mb.wildcards.method].seconds_per_score_mb
        return 10 + per_mb * self.plan[Phenotypes].n_traits(mb) * mb.scores
