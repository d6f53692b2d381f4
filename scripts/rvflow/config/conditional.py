"""The config's section on conditional tests."""

from typing import Self

from pydantic import Field, model_validator

from rvflow.config.fields import CommonGenotypes, InputPath, InputPaths
from rvflow.config.settings.conditional import ConditioningSettings


class Conditional(CommonGenotypes):
    """A rare-variant hit may only reflect a nearby common variant. This section tests each hit
    again, with such variants among the covariates. Give either `summary_statistics` or `variants`.
    Their genotypes come from one of `plink`, `pgen` and `bgen`, or else from the sequenced calls.

        conditional:
          summary_statistics: {ldl: ldl_gwas.tsv.gz}
          bgen: imputed/chr*.bgen
    """

    summary_statistics: dict[str, InputPaths] = Field(
        {},
        description="The GWAS results from which the variants are chosen, each as `TRAIT: FILES`.",
    )
    variants: InputPath | None = Field(
        None,
        description="A table of the variants to condition on, with chromosome, position and both "
        "alleles. The optional columns `trait` and `gene` limit a row to some hits.",
    )
    plink: InputPaths = Field(
        [], description="The genotypes of common variants, as PLINK 1 `.bed` files."
    )
    select: ConditioningSettings = Field(
        ConditioningSettings(), description="Which variants are chosen from the summary statistics."
    )

    @property
    def clumps(self) -> bool:
        """Whether PLINK must clump the summary statistics."""
        return bool(self.summary_statistics) and self.select.choose == "clumped"

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.summary_statistics) == bool(self.variants):
            raise ValueError("give exactly one of: summary_statistics, variants")
        return self
