"""The thresholds of quality control."""

import math
from dataclasses import dataclass
from typing import Any, Literal

from rvflow.config.settings import setting


@dataclass(frozen=True)
class QcSettings:
    """Quality control removes unreliable calls, variants and people before any analysis. The
    defaults are those of Clarke et al. 2024. [Inputs and QC](inputs.md) gives the order of the
    filters.

        qc:
          min_hwe_p: 1e-10
          autosomes_only: true
    """

    preset: Literal["clarke", "monti"] = setting(
        "clarke",
        "The paper whose thresholds are the defaults, `clarke` or `monti`. `monti` keeps only "
        "autosomes, ignores read depths, sets `min_hwe_p` to 1e-5, keeps variants with exactly "
        "10% of calls missing, and removes no person. Any key that you set overrides the preset.",
    )
    keep_filters: tuple[str, ...] = setting(
        (),
        "Further values of the FILTER column to accept. Records with PASS or with no FILTER are "
        "always accepted.",
    )
    autosomes_only: bool = setting(False, "Whether variants on X, Y and MT are left out.")
    use_depths: bool = setting(
        True,
        "Whether the filters on read depth, allele balance and coverage are applied. Only VCF and "
        "BCF files have the depths that they need.",
    )
    min_depth_snp: int = setting(
        7, "A call of a SNP becomes missing if its read depth (DP) is below this.", ge=0
    )
    min_depth_indel: int = setting(
        10, "A call of an indel becomes missing if its read depth is below this.", ge=0
    )
    min_balance_snp: float = setting(
        0.15,
        "A SNP is kept only if it has a homozygous carrier, or a heterozygous one in whom more "
        "than this fraction of the reads show the alternative allele.",
        ge=0,
        lt=1,
    )
    min_balance_indel: float = setting(
        0.10,
        "An indel is kept only if it has a homozygous carrier, or a heterozygous one in whom more "
        "than this fraction of the reads show the alternative allele.",
        ge=0,
        lt=1,
    )
    max_variant_missing: float = setting(
        0.10,
        "A variant is kept only if less than this fraction of its calls is missing.",
        gt=0,
        le=1,
    )
    min_hwe_p: float = setting(
        1e-15,
        "A variant is kept only if its Hardy-Weinberg p-value is above this. 0 turns the filter "
        "off.",
        ge=0,
        lt=1,
    )
    max_sample_missing: float = setting(
        0.10,
        "A person is removed if more than this fraction of their calls is missing.",
        ge=0,
        le=1,
    )
    coverage_depth: int = setting(
        10,
        "A call counts as covered, for `min_coverage`, if it has at least this many reads.",
        ge=0,
    )
    min_coverage: float = setting(
        0.90,
        "A variant is kept only if at least this fraction of its calls is covered.",
        ge=0,
        le=1,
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
