"""The settings of DeepRVAT's training and scoring."""

from dataclasses import dataclass
from typing import Literal

from rvflow.config.settings import setting

MODEL_FILE = "model.h5"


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
