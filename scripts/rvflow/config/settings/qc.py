"""The thresholds of quality control."""

import math
from dataclasses import dataclass
from typing import Any, Literal

from rvflow.config.settings import setting


@dataclass(frozen=True)
class QcSettings:
    preset: Literal["clarke", "monti"] = setting(
        "clarke", "The paper whose values the other keys start from"
    )
    keep_filters: tuple[str, ...] = setting((), "FILTER values to keep, besides PASS and none")
    autosomes_only: bool = setting(False, "Leave out chromosomes X, Y and MT")
    use_depths: bool = setting(
        True, "Apply the depth, allele balance and coverage filters, to VCF and BCF"
    )
    min_depth_snp: int = setting(7, "A SNP call with a lower DP becomes missing", ge=0)
    min_depth_indel: int = setting(10, "An indel call with a lower DP becomes missing", ge=0)
    min_balance_snp: float = setting(
        0.15, "A SNP needs a homozygote, or a heterozygote above this allele balance", ge=0, lt=1
    )
    min_balance_indel: float = setting(0.10, "The same for an indel", ge=0, lt=1)
    max_variant_missing: float = setting(
        0.10, "Keep a variant with less than this share of calls missing", gt=0, le=1
    )
    min_hwe_p: float = setting(
        1e-15, "Keep a variant whose Hardy-Weinberg p-value is above this; 0 keeps all", ge=0, lt=1
    )
    max_sample_missing: float = setting(
        0.10, "Drop a sample with more than this share of calls missing", ge=0, le=1
    )
    coverage_depth: int = setting(10, "The DP that counts as covered", ge=0)
    min_coverage: float = setting(
        0.90, "Keep a variant with at least this share of calls covered", ge=0, le=1
    )


QC_PRESETS: dict[str, dict[str, Any]] = {
    "clarke": {},
    "monti": {
        "autosomes_only": True,
        "use_depths": False,
        "max_variant_missing": math.nextafter(0.1, 1),  # they keep exactly 10%
        "min_hwe_p": 1e-5,
        "max_sample_missing": 1.0,
    },
}
