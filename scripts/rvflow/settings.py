"""Each stage's settings, with defaults, bounds and meanings.

These are plain dataclasses, so that jobs need no validation library. The config nests them.
"""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

KINSHIP_THRESHOLD = 0.0442


def setting(default: Any, description: str, **bounds: float) -> Any:
    return field(default=default, metadata={"description": description, **bounds})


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


@dataclass(frozen=True)
class PruningSettings:
    enabled: bool = setting(True, "Prune when `ancestry` is given and the set analyses all")
    min_probability: float = setting(
        0.5, "A person belongs to an ancestry above this", ge=0.5, lt=1
    )
    against: str | None = setting(None, "The ancestry to compare with; by default the largest")
    p: float = setting(1e-5, "Prune below this p-value of Fisher's exact test", gt=0, lt=1)
    max_missing: float = setting(
        0.1, "Calls are selectively missing only above this share of an ancestry", ge=0, le=1
    )


@dataclass(frozen=True)
class VariantFilter:
    max_maf: float = setting(0.001, "Test and score variants below this MAF", gt=0, le=1)
    min_cadd: float | None = setting(
        5.0, "Keep variants whose CADD_PHRED is above this or unknown; null keeps all", ge=0
    )


@dataclass(frozen=True)
class BurdenSkatSettings:
    collapse_mac: int = setting(
        10, "SKAT merges variants with at most this minor allele count; 0 merges none", ge=0
    )
    min_eaf: float = setting(
        50.0, "Test a mask whose summed frequency times samples (or cases) is at least this", ge=0
    )


@dataclass(frozen=True)
class DeepRvatSettings:
    annotations: tuple[str, ...] | None = setting(
        None, "The network's inputs; by default every score and consequence", min_length=1
    )
    training_max_maf: float = setting(0.01, "Train on variants below this MAF", gt=0, le=1)
    seed_alpha: float = setting(
        0.05, "A seed gene has an adjusted burden/SKAT p-value below this", gt=0, le=1
    )
    min_seed_genes: int = setting(
        3, "Refuse to train on fewer distinct seed genes, or on as few as chance gives", ge=1
    )
    folds: int = setting(5, "Cross-validation folds", ge=2, le=100)
    restarts: int = setting(6, "Models per fold", ge=1, le=100)
    recipe: Literal["default", "paper"] = setting("default", "How the network is optimised")
    random_seed: int = setting(0, "Decides folds, initial weights and batches", ge=0, lt=2**31)
