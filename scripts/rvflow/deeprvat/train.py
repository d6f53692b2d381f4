"""Training the models of each fold on the traits of everyone outside that fold."""

import hashlib
import logging
import time
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import logit

from rvflow.deeprvat.seed_genes import TrainingData
from rvflow.deepset.ensemble import DEAD_UNIT
from rvflow.deepset.problem import Models, Recipe, Targets
from rvflow.deepset.training import Checkpoints, train_folds
from rvflow.phenotypes.cohort import Cohort
from rvflow.runtime.errors import InputError
from rvflow.runtime.files import atomic
from rvflow.runtime.left_out import leave_out
from rvflow.stats.null import CERTAIN, UnfittableError, fit_null
from rvflow.stats.ranks import rank_normalize

log = logging.getLogger(__name__)
SECONDS_BETWEEN_CHECKPOINTS = 2


class CheckpointFile:
    """The saved state of training, from which an interrupted job resumes.

    It holds no individual's data, and serves only a run with the same inputs and settings.
    """

    def __init__(self, path: Path, inputs: Sequence[Path], settings: object) -> None:
        digest = hashlib.sha256(repr(settings).encode())
        for source in inputs:
            with source.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        self.path, self._key, self._saved = path, digest.hexdigest(), time.monotonic()

    def load(self) -> dict[str, Any] | None:
        """Return the saved state, or None if it is absent, damaged or from another run."""
        try:
            with zipfile.ZipFile(self.path) as archive:  # PyTorch does not check its checksums
                if archive.testzip():
                    return None
        except (FileNotFoundError, zipfile.BadZipFile):
            return None
        state = torch.load(self.path, "cpu", weights_only=True)
        return state if state.get("key") == self._key else None

    def is_due(self) -> bool:
        """Tell whether enough time has passed to save again."""
        return time.monotonic() - self._saved >= SECONDS_BETWEEN_CHECKPOINTS

    def save(self, state: dict[str, Any]) -> None:
        """Replace the saved state, and mark it as this run's."""
        with atomic(self.path) as draft:
            torch.save(state | {"key": self._key}, draft)
        self._saved = time.monotonic()


def train(
    cohort: Cohort,
    data: TrainingData,
    folds: Sequence[int],
    recipe: Recipe,
    n_restarts: int,
    random_seed: int,
    device: torch.device | None = None,
    checkpoints: Checkpoints | None = None,
) -> Models:
    """Train and return `n_restarts` models for each of `folds`, which are counted from 0.

    A trait whose null model cannot be fitted in a fold is left out of that fold's training.
    """
    numbers = [cohort.traits.index(trait) for trait in data.traits]
    logistic = np.array(cohort.binary)[numbers] & recipe.logistic
    values, fitted = np.full(
        (2, len(folds), len(numbers), len(cohort.included)), np.nan, np.float32
    )
    for row, column in np.ndindex(values.shape[:2]):
        is_seen = data.fold_of_sample != folds[row]
        try:
            target = _target(cohort, numbers[column], is_seen, logistic[column], recipe.prepared)
            values[row, column], fitted[row, column] = target
        except UnfittableError as error:
            source = f"trait '{data.traits[column]}'"
            reason = f"the training of fold {folds[row] + 1} cannot use it: {error}"
            leave_out(source, "trait", 1, reason)
            if column == len(numbers) - 1 and np.isnan(values[row]).all():
                raise InputError(
                    f"No trait can be trained on in fold {folds[row] + 1}. For {source}, {error}. "
                    "Add traits, or set `methods: [burden_skat]`."
                ) from None
    targets = Targets(values, fitted, logistic, cohort.covariates * np.sqrt(cohort.included.sum()))
    seed = int(np.random.SeedSequence([random_seed, *folds]).generate_state(1)[0])
    models = train_folds(data.seeds, targets, folds, recipe, n_restarts, seed, device, checkpoints)
    for fold in set(folds) - set(models.fold[np.abs(models.unit) > DEAD_UNIT]):
        raise InputError(
            f"Every model of fold {fold + 1} gives all variants one score. Raise `deeprvat: "
            "{restarts: ...}`, or add traits and annotations to learn from."
        )
    log.info(
        f"Stopped after {models.validation_loss.shape[1]} epochs. On validation data the seed genes "
        f"remove {np.mean(list(models.explained().values())):.2%} of the loss"
    )
    return models


def _target(
    cohort: Cohort, number: int, is_seen: np.ndarray, logistic: bool, prepared: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return what to predict and what the covariates predict of it, from `is_seen` alone."""
    values = np.where(is_seen, cohort.values[number], np.nan)
    # Ranks among everyone would carry a trace of the held-out people's values.
    if cohort.rank_normalized and not cohort.binary[number]:
        values = rank_normalize(values)
    null = fit_null(cohort.covariates, values, logistic)
    if logistic:
        return values, logit(np.clip(values - null.residuals, CERTAIN, 1 - CERTAIN))
    residuals = np.where(null.analysed, null.residuals, np.nan)
    if prepared:
        return residuals / np.nanstd(residuals), 0 * residuals
    standard = (values - np.nanmean(values)) / np.nanstd(values)
    return standard, standard - residuals / np.nanstd(values)
