"""The settings of the whole-genome model."""

from dataclasses import dataclass

from rvflow.config.settings import setting


@dataclass(frozen=True)
class SnpFilter:
    min_maf: float = setting(0.01, "Keep a SNP with at least this MAF", ge=0, lt=0.5)
    min_mac: int = setting(100, "And at least this minor allele count", ge=0)
    max_missing: float = setting(0.1, "And at most this share of calls missing", ge=0, le=1)
    min_hwe_p: float = setting(
        1e-15, "And at least this Hardy-Weinberg p-value; 0 keeps all", ge=0, lt=1
    )


@dataclass(frozen=True)
class RidgeSettings:
    block_size: int = setting(
        1000, "SNPs in a block. A small cohort gets larger blocks", ge=10, le=5000
    )
    folds: int = setting(5, "Folds of the cross-validation", ge=2, le=20)
    leave_one_out: bool = setting(False, "Leave out one person at a time, in place of folds")
