"""The config's section on conditional tests."""

from typing import Self

from pydantic import Field, model_validator

from rvflow.config.fields import CommonGenotypes, InputPath, InputPaths
from rvflow.config.settings.conditional import ConditioningSettings


class Conditional(CommonGenotypes):
    summary_statistics: dict[str, InputPaths] = Field({}, description="GWAS files by trait")
    variants: InputPath | None = Field(
        None, description="Or a table of variants, with optional columns for trait and gene"
    )
    plink: InputPaths = Field([], description="Their genotypes as .bed; by default the store's")
    select: ConditioningSettings = Field(
        ConditioningSettings(), description="Which variants of the summary statistics"
    )

    @property
    def clumps(self) -> bool:
        return bool(self.summary_statistics) and self.select.choose == "clumped"

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.summary_statistics) == bool(self.variants):
            raise ValueError("give exactly one of: summary_statistics, variants")
        return self
