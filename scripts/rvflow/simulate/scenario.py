"""What to simulate. This module is light, because the command line reads it for its help."""

import dataclasses
import operator
from dataclasses import dataclass

from rvflow.config.settings import setting
from rvflow.runtime.errors import InputError

MOST_CELLS_AS_VCF = 10**10


@dataclass(frozen=True)
class Scenario:
    """The sizes and effects of a simulated cohort. Each field is an option of `rvflow simulate`."""

    samples: int = setting(12_000, "people", ge=50, le=10_000_000)
    genes: int = setting(60, "genes", ge=1, le=100_000)
    variants_per_gene: int = setting(100, "the mean of the log-normal gene sizes", ge=5, le=50_000)
    quantitative_traits: int = setting(4, "quantitative traits", ge=0, le=10_000)
    case_shares: tuple[float, ...] = setting((0.2,), "the fraction of cases, for each binary trait")
    covariates: int = setting(6, "covariates: age, sex and then PCs", ge=2, le=1000)
    causal_genes: int = setting(12, "causal genes per trait", ge=0)
    effect: float = setting(0.9, "the median effect of full impairment, in SDs of the noise", ge=0)
    effect_spread: float = setting(0.5, "the SD of the effects' logarithms", ge=0, le=5)
    missense_impairment: float = setting(
        0.14, "the median impairment of a missense variant", ge=0.01, le=0.99
    )
    noncoding: str = setting(
        "little", "what impairs besides coding variants: little, splicing or regulation"
    )
    two_way_share: float = setting(
        0.0,
        "the fraction of causal genes whose variants have tripled effects of either sign",
        ge=0,
        le=1,
    )
    siblings: int = setting(1, "people per family; 1 makes everyone unrelated", ge=1, le=20)
    second_ancestry: float = setting(
        0.0, "the fraction of people of a second ancestry", ge=0, le=0.5
    )
    common_snps: int = setting(0, "common SNPs, written as common.bed", ge=0, le=1_000_000)
    polygenic: float = setting(
        0.5, "the fraction of the noise that the common SNPs explain, if there are any", ge=0, le=1
    )
    test_share: float = setting(
        0.0, "the fraction of people held out to test predictions", ge=0, le=0.9
    )
    replicated_share: float = setting(
        0.0, "the fraction of the planted effects that a made-up earlier study lists", ge=0, le=1
    )
    missing_share: float = setting(
        0.05, "the fraction of people who lack each trait", ge=0, le=0.99
    )
    genotypes: str = setting("vcf", "vcf, with read depths, or store, for large cohorts")
    seed: int = setting(1, "the random seed", ge=0)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            for bound, words in (("ge", "at least"), ("le", "at most")):
                limit, value = field.metadata.get(bound), getattr(self, field.name)
                if limit is not None and not getattr(operator, bound)(value, limit):
                    raise InputError(f"--{field.name.replace('_', '-')} must be {words} {limit:,}.")
        if not all(0 < fraction < 1 for fraction in self.case_shares):
            raise InputError("--case-shares must each lie between 0 and 1.")
        if not self.quantitative_traits and not self.case_shares:
            raise InputError("Ask for at least one trait, with --quantitative-traits.")
        if self.replicated_share and self.causal_genes < 2:
            raise InputError("--replicated-share needs at least 2 --causal-genes.")
        if self.noncoding not in ("little", "splicing", "regulation"):
            raise InputError("--noncoding must be little, splicing or regulation.")
        if self.genotypes not in ("vcf", "store"):
            raise InputError("--genotypes must be vcf or store.")
        cells = self.samples * self.genes * self.variants_per_gene
        if self.genotypes == "vcf" and cells > MOST_CELLS_AS_VCF:
            raise InputError(f"A VCF would hold {cells:,} calls. Add --genotypes store.")


PRESETS = {
    "demo": Scenario(),
    "tour": Scenario(
        samples=24_000,
        second_ancestry=0.3,
        common_snps=500,
        polygenic=0.3,
        test_share=0.4,
        replicated_share=0.7,
    ),
    "benchmark": Scenario(
        samples=100_000,
        genes=400,
        variants_per_gene=360,
        quantitative_traits=8,
        case_shares=(0.1, 0.01),
        covariates=24,
        causal_genes=40,
        effect=0.2,
        effect_spread=0.9,
        genotypes="store",
    ),
    "related": Scenario(
        samples=20_000,
        genes=660,
        variants_per_gene=60,
        causal_genes=20,
        effect=0.5,
        siblings=4,
        second_ancestry=0.3,
        common_snps=5000,
        polygenic=0.7,
        genotypes="store",
    ),
}
