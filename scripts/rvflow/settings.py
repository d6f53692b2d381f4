"""Each stage's settings, with defaults, bounds and meanings.

These are plain dataclasses, so that jobs need no validation library. The config nests them.
"""

from dataclasses import dataclass, field
from typing import Any, Literal


def setting(default: Any, description: str, **bounds: float) -> Any:
    return field(default=default, metadata={"description": description, **bounds})


@dataclass(frozen=True)
class QcSettings:
    use_depths: bool = setting(True, "Apply the depth, allele balance and coverage filters")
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
        None, "The network's inputs; by default every annotation but AF and MAF", min_length=1
    )
    training_max_maf: float = setting(0.01, "Train on variants below this MAF", gt=0, le=1)
    seed_alpha: float = setting(
        0.05, "A seed gene has an adjusted burden/SKAT p-value below this", gt=0, le=1
    )
    min_seed_genes: int = setting(3, "Refuse to train on fewer distinct seed genes", ge=1)
    folds: int = setting(5, "Cross-validation folds", ge=2, le=100)
    restarts: int = setting(6, "Models per fold", ge=1, le=100)
    recipe: Literal["default", "paper"] = setting("default", "How the network is optimised")
    random_seed: int = setting(0, "Decides folds, initial weights and batches", ge=0, lt=2**31)
