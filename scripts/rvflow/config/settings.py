"""Each stage's settings, with defaults, bounds and meanings.

These are plain dataclasses, so that jobs need no validation library. The config nests them.
"""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

from rvflow.formats.columns import MISSENSE, PLOF, SIFT
from rvflow.formats.formulas import names_in

MAX_SAMPLES = 10_000_000
KINSHIP_THRESHOLD = 0.0442
ANY_STUDY = "any study"
MODEL_FILE = "model.h5"
SCORE_METHODS = ["deeprvat", "omnibus"]  # those that test the learned scores
REGENIE_SCORES, REGENIE_SETS = "regenie_deeprvat", "regenie_burden_skat"


def setting(default: Any, description: str, **bounds: float) -> Any:
    metadata = {"description": description, **bounds}
    if isinstance(default, dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


def _check_distinct(**lists: tuple[Any, ...]) -> None:
    for key, values in lists.items():
        if len(set(values)) < len(values):
            raise ValueError(f"{key} lists a value twice. Keep one")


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


BurdenSkatTest = Literal["burden", "burden_max", "skat", "skato", "acatv", "acato"]


@dataclass(frozen=True)
class BurdenSkatSettings:
    tests: tuple[BurdenSkatTest, ...] = setting(
        ("burden", "skat"), "Any of burden, burden_max, skat, skato, acatv and acato", min_length=1
    )
    masks: dict[str, str] = setting(
        {"plof": PLOF, "missense": MISSENSE}, "By name, a formula for its variants", min_length=1
    )
    weights: dict[str, str] = setting({}, "By mask, a formula that multiplies the Beta weights")
    beta: tuple[float, float] = setting((1, 25), "The shape of the MAF weights; [1, 1] is flat")
    max_mafs: tuple[float, ...] = setting(
        (), "Test each mask below each of these MAFs, in place of `variants.max_maf`"
    )
    collapse_mac: int = setting(
        10, "SKAT merges variants with at most this minor allele count; 0 merges none", ge=0
    )
    min_eaf: float = setting(
        50.0, "Test a mask whose summed frequency times samples (or cases) is at least this", ge=0
    )

    def __post_init__(self) -> None:
        names_in(*self.masks.values(), *self.weights.values())
        _check_distinct(tests=self.tests, max_mafs=self.max_mafs)
        if strays := [name for name in self.weights if name not in self.masks]:
            raise ValueError(f"'{strays[0]}' is under weights, but not under masks. Add it there")
        if not all(0 < maf <= 0.5 for maf in self.max_mafs):
            raise ValueError("each of max_mafs must be above 0 and at most 0.5. Write 1% as 0.01")
        if not all(0 < shape <= 100 for shape in self.beta):
            raise ValueError("both numbers of beta must be above 0 and at most 100")


@dataclass(frozen=True)
class StaarSettings:
    annotations: tuple[str, ...] | None = setting(
        None, "Those that weight variants; by default the inputs of DeepRVAT"
    )
    low_is_damaging: tuple[str, ...] = setting((SIFT,), "Annotations that are ranked in reverse")
    masks: dict[str, str] = setting({}, "Formulas by name, in place of the paper's five groups")
    every_part: bool = setting(False, "Also list each annotation's own six tests")
    min_eaf: float = setting(0.0, "As for burden_skat; Clarke et al. use 50", ge=0)

    def __post_init__(self) -> None:
        names_in(*self.masks.values())
        _check_distinct(annotations=self.annotations or ())


@dataclass(frozen=True)
class MontiSettings:
    masks: tuple[Literal["plof", "missense", "splice", "rbp"], ...] = setting(
        (), "Any of plof, missense, splice and rbp; by default all that have their annotations"
    )
    threshold: float = setting(0.1, "Follow up a mask with a score test this small", gt=0, le=1)
    rlrt: bool = setting(True, "Follow up by the RLRT; false uses score tests, as Clarke et al. do")
    min_eaf: float = setting(0.0, "As for burden_skat; Clarke et al. use 50", ge=0)
    min_impact: float = setting(0.8, "An amino acid needs a variant of this impact", gt=0, le=1)
    min_splice_score: float = setting(0.1, "A splice variant has this SpliceAI score", gt=0, le=1)
    min_rbp_effect: float = setting(0.25, "An RBP variant changes binding by this", gt=0, le=1)
    rbp_annotations: tuple[str, ...] = setting(
        (), "Signed changes in binding; by default DeepRiPe's eight, on the gene's strand"
    )
    collapse_by_root: bool = setting(
        False, "Collapse the square roots of the weights, as the authors' code does"
    )
    null_draws: int = setting(
        250_000, "Draws behind each null distribution of the RLRT, at least", ge=20_000, le=10**8
    )
    own_null_below: float = setting(1e-5, "A gene this significant gets its own null", ge=0, le=1)
    random_seed: int = setting(0, "Decides the draws", ge=0, lt=2**31)


@dataclass(frozen=True)
class NoSettings:
    pass


# The methods that the test engine runs. Each has a module in `methods`, and a key in a set.
METHOD_SETTINGS: dict[str, Any] = {
    "burden_skat": BurdenSkatSettings,
    "staar": StaarSettings,
    "monti": MontiSettings,
}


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
    folds_together: bool = setting(False, "Train all folds in one job, which suits a GPU")
    original_scores: bool = setting(
        False, "Give the networks' own outputs, from the annotations' own MAF_MB, as upstream does"
    )
