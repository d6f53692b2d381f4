"""The settings of the whole-genome model."""

from dataclasses import dataclass

from rvflow.config.settings import setting


@dataclass(frozen=True)
class SnpFilter:
    """The whole-genome model uses the autosomal SNPs that pass all of these filters among the
    people analysed.

        select: {min_maf: 0.05, max_missing: 0.02}
    """

    min_maf: float = setting(
        0.01, "A SNP needs at least this minor allele frequency.", ge=0, lt=0.5
    )
    min_mac: int = setting(100, "A SNP needs at least this minor allele count.", ge=0)
    max_missing: float = setting(
        0.1, "A SNP may have at most this fraction of its calls missing.", ge=0, le=1
    )
    min_hwe_p: float = setting(
        1e-15,
        "A SNP needs at least this Hardy-Weinberg p-value. 0 turns the filter off.",
        ge=0,
        lt=1,
    )


@dataclass(frozen=True)
class RidgeSettings:
    """Step 1 predicts each trait from every block of consecutive SNPs by ridge regression, and then
    combines those predictions in a second ridge regression. Both are cross-validated.

        ridge: {block_size: 2000}
    """

    block_size: int = setting(
        1000,
        "How many SNPs a block has. rvflow makes blocks larger, up to 5,000 SNPs, if there would "
        "be fewer than 50 people for each block.",
        ge=10,
        le=5000,
    )
    folds: int = setting(5, "How many folds the cross-validation has.", ge=2, le=20)
    leave_one_out: bool = setting(
        False,
        "Whether leave-one-out cross-validation replaces the folds for every trait. It does so "
        "anyway for some traits, such as a binary trait with fewer than 5,000 people.",
    )
