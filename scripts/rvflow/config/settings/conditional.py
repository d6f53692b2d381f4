"""The settings that choose the variants on which a hit is conditioned."""

from dataclasses import dataclass
from typing import Literal

from rvflow.config.settings import setting


@dataclass(frozen=True)
class ConditioningSettings:
    """These keys decide which variants of the summary statistics a hit is conditioned on. The
    defaults are those of Clarke et al. 2024, and the example is the choice of Monti et al. 2022.

        select: {choose: best, min_maf: 0}
    """

    choose: Literal["clumped", "best"] = setting(
        "clumped",
        "`clumped` takes the lead variant of each clump that PLINK 1.9 finds. `best` takes only "
        "the variant with the smallest p-value.",
    )
    window: int | None = setting(
        500_000,
        "A variant must lie within this many bases of the gene, or with `best` of the gene's "
        "start. `null` takes variants from the whole genome.",
        ge=0,
    )
    max_p: float = setting(
        1e-7, "A variant's p-value in the summary statistics must be below this.", gt=0, le=1
    )
    min_maf: float = setting(
        0.01,
        "A variant's minor allele frequency among the people analysed must be above this.",
        ge=0,
        lt=0.5,
    )
    p_column: str | None = setting(
        None,
        "The column of p-values, if rvflow does not recognise its name. A column with `log` in "
        "its name is read as -log10 p.",
    )
    clump_r2: float = setting(
        0.5,
        "A variant joins a clump if its r² with the lead variant reaches this (PLINK's "
        "`--clump-r2`).",
        gt=0,
        lt=1,
    )
    clump_kb: int = setting(
        250,
        "A clump reaches this many kilobases from its lead variant (PLINK's `--clump-kb`).",
        ge=1,
    )
