"""Training one fold, on the traits of everyone outside it."""

import logging

import numpy as np
import torch

from rvflow.errors import InputError
from rvflow.methods.seed_genes import TrainingData
from rvflow.model.problem import Recipe, TrainedFold
from rvflow.model.training import train_fold
from rvflow.phenotypes.cohort import Cohort
from rvflow.stats.null import UnfittableError, fit_null
from rvflow.stats.ranks import rank_normalize

log = logging.getLogger(__name__)


def train(
    cohort: Cohort,
    data: TrainingData,
    fold: int,
    recipe: Recipe,
    n_restarts: int,
    random_seed: int,
    device: torch.device | None = None,
) -> TrainedFold:
    traits, residuals = _training_traits(cohort, data, fold)
    unit_variance = cohort.covariates * np.sqrt(cohort.included.sum())
    seed = int(np.random.SeedSequence([random_seed, fold]).generate_state(1)[0])
    trained = train_fold(
        data.seeds, traits, residuals, unit_variance, recipe, n_restarts, seed, device
    )
    log.info(
        f"Stopped after {len(trained.validation_loss)} epochs. On validation data the seed genes "
        f"explain {trained.explained:.2%} of the variance"
    )
    if trained.explained <= 0:
        log.warning("This fold learnt nothing that holds up in validation. Its scores may be noise")
    return trained


def _training_traits(
    cohort: Cohort, data: TrainingData, fold: int
) -> tuple[np.ndarray, np.ndarray]:
    """Standardised traits and their residuals, computed from the fold's training people alone."""
    traits, residuals = [], []
    for trait in data.traits:
        index = cohort.traits.index(trait)
        values = np.where(data.fold_of_sample == fold, np.nan, cohort.values[index])
        # Ranks among everyone would carry a trace of the held-out people's values.
        if cohort.rank_normalized and not cohort.binary[index]:
            values = rank_normalize(values)
        try:
            null = fit_null(cohort.covariates, values, binary=False)
        except UnfittableError as error:
            raise InputError(
                f"Trait '{trait}' cannot be trained on in fold {fold + 1}: {error}. Leave it out."
            ) from None
        sd = np.nanstd(values)
        traits.append((values - np.nanmean(values)) / sd)
        residuals.append(np.where(null.analysed, null.residuals / sd, np.nan))
    return np.array(traits), np.array(residuals)
