"""Level 1: a linear or logistic ridge regression that stacks the blocks' predictions of one trait.

The fits of all folds and penalties climb together, by conjugate gradients, so that each step passes
over the predictions twice. Each is steered by its information matrix at the start, which makes the
first step of a linear fit exact.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.linalg import eigh
from scipy.special import expit, log_expit, logit

from rvflow.config.settings.whole_genome import RidgeSettings
from rvflow.formats.genomes.contigs import N_CHROMOSOMES
from rvflow.phenotypes.cohort import Cohort
from rvflow.whole_genome.level0 import (
    HERITABILITIES,
    PENALTY_PER_PREDICTOR,
    PEOPLE_PER_BATCH,
    Targets,
    load_people,
    load_predictions,
)

log = logging.getLogger(__name__)
LOGISTIC_VARIANCE = np.pi**2 / 3
SETTLED = 1e-4  # twice the log-likelihood that a further step promises
MOST_STEPS = 300


@dataclass(frozen=True)
class Predictors:
    """Level 0's predictions of one trait.

    `steps` is predictors x people, in 16-bit multiples of each predictor's unit. Only a batch of
    people at a time is turned into floating point.
    """

    steps: np.ndarray
    units: np.ndarray

    def batches(self, people: slice = slice(None)) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield each batch of these people as a slice, and its values as predictors x people."""
        first, stop, _ = people.indices(self.steps.shape[1])
        units = self.units[:, None].astype(np.float32)
        for start in range(first, stop, PEOPLE_PER_BATCH):
            batch = slice(start, min(start + PEOPLE_PER_BATCH, stop))
            yield batch, self.steps[:, batch] * units

    def gram(self, weights: np.ndarray, people: slice = slice(None)) -> np.ndarray:
        """Return the predictors' weighted products over these people. `weights` covers everyone."""
        total, roots = np.zeros((len(self.units),) * 2), np.sqrt(weights).astype(np.float32)
        for batch, rows in self.batches(people):
            rows *= roots[batch]
            total += rows @ rows.T
        return total

    def combined(self, effects: np.ndarray, people: slice = slice(None)) -> np.ndarray:
        """Return fits x people of predictions, for `effects` as fits x predictors."""
        effects = effects.astype(np.float32)
        return np.hstack([effects @ rows for _, rows in self.batches(people)])

    def moments(self, residuals: np.ndarray) -> np.ndarray:
        """Return fits x predictors of products with `residuals`, which are fits x people."""
        total, residuals = np.zeros((len(residuals), len(self.units))), residuals.astype(np.float32)
        for batch, rows in self.batches():
            total += residuals[:, batch] @ rows.T
        return total


@dataclass(frozen=True)
class Outcome:
    """The trait that level 1 fits. Each array has a value for each of the panel's people."""

    values: np.ndarray
    counted: np.ndarray
    log_odds: np.ndarray | None  # from the covariates; None for a quantitative trait

    def residuals_and_weights(self, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each person's residual and regression weight, given the predictions."""
        if self.log_odds is None:
            return self.values - predicted, np.ones(len(self.values))
        risks = expit(self.log_odds + predicted)
        return (self.values - risks) * self.counted, risks * (1 - risks) * self.counted

    def loss(self, predicted: np.ndarray) -> np.ndarray:
        """Return the total squared error, or a binary trait's negative log-likelihood."""
        if self.log_odds is None:
            return ((self.values - predicted) ** 2).sum(axis=-1)
        return -log_expit((2 * self.values - 1) * (self.log_odds + predicted)) @ self.counted


def stack_traits(
    parts: Sequence[Path], cohort: Cohort, traits: Iterable[int], settings: RidgeSettings
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each trait's number and its predictions, from the files that level 0's jobs wrote.

    Predictions are N_CHROMOSOMES x the store's samples, and each row leaves out that chromosome's
    SNPs. They are in log odds or in SDs of the trait's residuals, and NaN for people who have none.
    """
    people = load_people(parts[0])
    targets = Targets.of(cohort, people, settings)
    return ((trait, _stack(parts, cohort, people, targets, trait)) for trait in traits)


def _stack(
    parts: Sequence[Path], cohort: Cohort, people: np.ndarray, targets: Targets, trait: int
) -> np.ndarray:
    """Fit one trait, and return its predictions as `stack_traits` describes them."""
    steps, units, chromosomes = load_predictions(parts, trait, len(people))
    name, penalties = cohort.traits[trait], len(units) * PENALTY_PER_PREDICTOR
    outcome = Outcome(targets.values[trait], targets.counted[trait], None)
    if cohort.binary[trait]:
        null, penalties = cohort.null_models(traits=[name])[name], penalties / LOGISTIC_VARIANCE
        telling = null.weights[people] > 0
        log_odds = logit(np.where(telling, null.risks(people), 0.5))
        outcome = Outcome(1.0 * (null.residuals[people] > 0), telling, log_odds)
    predictors, of_row = (
        Predictors(steps, units),
        chromosomes == np.arange(1, N_CHROMOSOMES + 1)[:, None],
    )
    if targets.one_out[trait]:
        best, by_chromosome = _by_one_out(predictors, outcome, penalties, of_row)
    else:
        best, by_chromosome = _by_folds(predictors, outcome, penalties, of_row, targets.folds)
    scheme = "one person" if targets.one_out[trait] else f"one of {len(targets.folds)} folds"
    log.info(
        f"For '{name}', the ridge penalty for a heritability of {HERITABILITIES[best]} "
        f"predicts best when {scheme} is left out."
    )
    whole = by_chromosome.sum(axis=0)
    predictions = np.full((N_CHROMOSOMES, len(cohort.included)), np.nan, np.float32)
    predictions[:, people] = np.where(targets.counted[trait], whole - by_chromosome, np.nan)
    return predictions


def _by_folds(
    predictors: Predictors,
    outcome: Outcome,
    penalties: np.ndarray,
    of_row: np.ndarray,
    folds: list[slice],
) -> tuple[int, np.ndarray]:
    """Return the best penalty's number, and chromosomes x people of held-out predictions."""
    effects, predicted = _fit(predictors, outcome, penalties, folds)
    unseen = np.hstack(
        [by_penalty[:, fold] for by_penalty, fold in zip(predicted, folds, strict=True)]
    )
    best = int(outcome.loss(unseen).argmin())
    pairs = zip(effects[:, best], folds, strict=True)
    return best, np.hstack([predictors.combined(of_fold * of_row, fold) for of_fold, fold in pairs])


def _by_one_out(
    predictors: Predictors, outcome: Outcome, penalties: np.ndarray, of_row: np.ndarray
) -> tuple[int, np.ndarray]:
    """Return what `_by_folds` does, but leave out one person at a time.

    Each person's effects are one Newton step from everyone's, which is exact for a linear fit.
    """
    [effects], [predicted] = _fit(predictors, outcome, penalties, [slice(0)])
    options = []
    for of_penalty, fitted, penalty in zip(effects, predicted, penalties, strict=True):
        residuals, weights = outcome.residuals_and_weights(fitted)
        inverse = np.linalg.inv(predictors.gram(weights) + penalty * np.eye(len(of_penalty)))
        by_chromosome = predictors.combined(of_penalty * of_row)
        for batch, rows in predictors.batches():
            leverages = of_row @ (inverse @ rows * rows)
            pull = residuals[batch] / (1 - weights[batch] * leverages.sum(axis=0))
            by_chromosome[:, batch] -= leverages * pull
        options.append(by_chromosome)
    best = int(np.argmin([outcome.loss(option.sum(axis=0)) for option in options]))
    return best, options[best]


def _fit(
    predictors: Predictors, outcome: Outcome, penalties: np.ndarray, folds: list[slice]
) -> tuple[np.ndarray, np.ndarray]:
    """Fit without each fold, at each penalty, and return the effects and everyone's predictions.

    They are folds x penalties x predictors, and folds x penalties x people.
    """
    n_predictors, n = predictors.steps.shape
    shape, penalty = (len(folds), len(penalties)), penalties[:, None]
    seen = np.ones((len(folds), 1, n), bool)
    for is_seen, fold in zip(seen, folds, strict=True):
        is_seen[:, fold] = False
    spectra, vectors = _information(predictors, outcome, folds)
    effects, direction, last_gradient = np.zeros((3, *shape, n_predictors))
    predicted, last_promise = np.zeros((*shape, n)), np.full(shape, np.inf)
    for _ in range(MOST_STEPS):
        residuals = outcome.residuals_and_weights(predicted)[0] * seen
        gradient = predictors.moments(residuals.reshape(-1, n)).reshape(effects.shape)
        gradient -= penalty * effects
        turned = gradient.astype(np.float32) @ vectors / (spectra[:, None] + penalty)
        steered = turned.astype(np.float32) @ vectors.mT
        if (promise := np.vecdot(steered, gradient)).max() < SETTLED:
            break
        carried = np.maximum(np.vecdot(steered, gradient - last_gradient) / last_promise, 0)
        direction = steered + carried[..., None] * direction
        last_gradient, last_promise = gradient, promise + 1e-300
        move = predictors.combined(direction.reshape(-1, n_predictors)).reshape(predicted.shape)
        length = _line_search(outcome, predicted, move * seen, penalties, effects, direction)
        effects += length * direction
        predicted += length * move
    else:
        log.warning(
            "The whole-genome model's final regression did not converge, so its predictions "
            "may be weaker than they could be."
        )
    return effects, predicted


def _information(
    predictors: Predictors, outcome: Outcome, folds: list[slice]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvalues and eigenvectors of the information matrix without each fold."""
    weights = outcome.residuals_and_weights(np.zeros(len(outcome.values)))[1]
    vectors = np.array([predictors.gram(weights, fold).astype(np.float32) for fold in folds])
    whole = vectors.sum(axis=0) if len(folds) > 1 else predictors.gram(weights)
    spectra = np.empty(vectors.shape[:2])
    for fold, matrix in enumerate(vectors):
        spectra[fold], matrix[:] = eigh(whole - matrix, overwrite_a=True, driver="evd")
    return np.maximum(spectra, 0), vectors


def _line_search(
    outcome: Outcome,
    predicted: np.ndarray,
    move: np.ndarray,
    penalties: np.ndarray,
    effects: np.ndarray,
    direction: np.ndarray,
) -> np.ndarray:
    """Return how far to go along each direction, by Newton steps that move no log odds beyond 1."""
    length, squares = np.zeros((*effects.shape[:2], 1)), move**2
    is_linear = outcome.log_odds is None
    longest = np.inf if is_linear else 1 / (np.abs(move).max(axis=2) + 1e-30)
    while True:
        residuals, weights = outcome.residuals_and_weights(predicted + length * move)
        slope = np.vecdot(residuals, move)
        slope -= penalties * np.vecdot(effects + length * direction, direction)
        curvature = np.vecdot(weights, squares) + penalties * np.vecdot(direction, direction)
        step = slope / (curvature + 1e-300)
        length += np.clip(step, -longest, longest)[..., None]
        if is_linear or (np.abs(step) < longest / 2).all():
            return length
