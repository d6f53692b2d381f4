"""The settings that choose the variants on which a hit is conditioned."""

from dataclasses import dataclass
from typing import Literal

from rvflow.config.settings import setting


@dataclass(frozen=True)
class ConditioningSettings:
    choose: Literal["clumped", "best"] = setting(
        "clumped", "Each clump's lead, as Clarke et al. do, or the best alone, as Monti et al. do"
    )
    window: int | None = setting(500_000, "Bases around the gene; null is the whole genome", ge=0)
    max_p: float = setting(1e-7, "A variant's p-value must be below this", gt=0, le=1)
    min_maf: float = setting(
        0.01, "Its MAF among the people analysed must be above this", ge=0, lt=0.5
    )
    p_column: str | None = setting(None, "The column of p-values; with `log` in its name, -log10 p")
    clump_r2: float = setting(0.5, "PLINK's --clump-r2", gt=0, lt=1)
    clump_kb: int = setting(250, "PLINK's --clump-kb", ge=1)
