"""The config's section on conditional tests."""

from typing import Self

from pydantic import Field, model_validator

from rvflow.config.fields import InputPath, InputPaths, Section
from rvflow.settings import ConditioningSettings

FORMATS = ["plink", "pgen", "bgen"]


class Conditional(Section):
    summary_statistics: dict[str, InputPaths] = Field({}, description="GWAS files by trait")
    variants: InputPath | None = Field(
        None, description="Or a table of variants, with optional columns for trait and gene"
    )
    plink: InputPaths = Field([], description="Their genotypes as .bed; by default the store's")
    pgen: InputPaths = Field([], description="Or as .pgen")
    bgen: InputPaths = Field([], description="Or as BGEN")
    select: ConditioningSettings = Field(
        ConditioningSettings(), description="Which variants of the summary statistics"
    )

    @property
    def call_format(self) -> str | None:
        return next((name for name in FORMATS if getattr(self, name)), None)

    @property
    def clumps(self) -> bool:
        return bool(self.summary_statistics) and self.select.choose == "clumped"

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.summary_statistics) == bool(self.variants):
            raise ValueError("give exactly one of: summary_statistics, variants")
        if sum(bool(getattr(self, name)) for name in FORMATS) > 1:
            raise ValueError(f"give at most one of: {', '.join(FORMATS)}")
        return self
