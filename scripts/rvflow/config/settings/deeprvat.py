"""The settings of DeepRVAT's training and scoring."""

from dataclasses import dataclass
from typing import Literal

from rvflow.config.settings import setting

MODEL_FILE = "model.h5"


@dataclass(frozen=True)
class DeepRvatSettings:
    """DeepRVAT trains neural networks that turn the annotations of a person's rare variants in a
    gene into one impairment score. They learn from seed genes, which are genes already associated
    with the set's traits. The methods `deeprvat`, `omnibus` and `regenie_deeprvat` all test these
    scores. See [DeepRVAT](deeprvat.md).

        deeprvat:
          annotations: [MAF_MB, is_plof, CADD_raw, alphamissense]
          restarts: 3
    """

    annotations: tuple[str, ...] | None = setting(
        None,
        "The annotations that the networks read. By default they read every score and consequence.",
        min_length=1,
    )
    training_max_maf: float = setting(
        0.01,
        "Training uses the variants with a minor allele frequency below this. The tests use "
        "`variants.max_maf`.",
        gt=0,
        le=1,
    )
    seed_alpha: float = setting(
        0.05,
        "A gene becomes a seed gene if its burden/SKAT p-value, corrected for multiple testing, "
        "is below this.",
        gt=0,
        le=1,
    )
    min_seed_genes: int = setting(
        3,
        "rvflow refuses to train on fewer distinct seed genes than this. It also refuses if there "
        "are no more than chance would give.",
        ge=1,
    )
    folds: int = setting(
        5,
        "How many folds the people are split into. Each person is scored by networks that were "
        "trained without their fold.",
        ge=2,
        le=100,
    )
    restarts: int = setting(
        6,
        "How many networks are trained for each fold, from different starting weights. Their "
        "scores are averaged.",
        ge=1,
        le=100,
    )
    recipe: Literal["default", "paper"] = setting(
        "default",
        "How the networks are trained. `paper` follows Clarke et al. 2024, and `default` is "
        "rvflow's own recipe. The page on DeepRVAT compares them.",
    )
    random_seed: int = setting(
        0,
        "The seed that decides the folds, the starting weights and the order of the training data.",
        ge=0,
        lt=2**31,
    )
    folds_together: bool = setting(
        False,
        "Whether one job trains all folds at once, which suits a GPU. Otherwise each fold is a "
        "job.",
    )
    original_scores: bool = setting(
        False,
        "Whether a `pretrained` model's scores stay on the scale of the original DeepRVAT "
        "software, computed from the annotations' unclipped `MAF_MB`. By default a non-carrier "
        "scores 0, and a typical pLoF carrier about 1.",
    )
