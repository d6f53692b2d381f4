"""The settings that choose which variants are tested."""

from dataclasses import dataclass

from rvflow.config.settings import setting


@dataclass(frozen=True)
class VariantFilter:
    max_maf: float = setting(0.001, "Test and score variants below this MAF", gt=0, le=1)
    min_cadd: float | None = setting(
        5.0, "Keep variants whose CADD_PHRED is above this or unknown; null keeps all", ge=0
    )
