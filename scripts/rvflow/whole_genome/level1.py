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

from rvflow.formats.contigs import N_CHROMOSOMES
from rvflow.phenotypes.cohort import Cohort
from rvflow.settings import RidgeSettings
from rvflow.whole_genome.level0 import (
    HERITABILITIES,
    PENALTY_PER_PREDICTOR,
    PEOPLE_PER_CHUNK,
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
    """Predictors x people, which stay in 16 bits but for a chunk at a time."""

    steps: np.ndarray
    units: np.ndarray

    def chunks(self, people: slice = slice(None)) -> Iterator[tuple[slice, np.ndarray]]:
        first, stop, _ = people.indices(self.steps.shape[1])
        units = self.units[:, None].astype(np.float32)
        for start in range(first, stop, PEOPLE_PER_CHUNK):
            chunk = slice(start, min(start + PEOPLE_PER_CHUNK, stop))
            yield chunk, self.steps[:, chunk] * units

    def gram(self, weights: np.ndarray, people: slice = slice(None)) -> np.ndarray:
        total, roots = np.zeros((len(self.units),) * 2), np.sqrt(weights).astype(np.float32)
        for chunk, rows in self.chunks(people):
            rows *= roots[chunk]
            total += rows @ rows.T
        return total

    def combined(self, effects: np.ndarray, people: slice = slice(None)) -> np.ndarray:
        effects = effects.astype(np.float32)
        return np.hstack([effects @ rows for _, rows in self.chunks(people)])

    def moments(self, residuals: np.ndarray) -> np.ndarray:
        total, residuals = np.zeros((len(residuals), len(self.units))), residuals.astype(np.float32)
        for chunk, rows in self.chunks():
            total += residuals[:, chunk] @ rows.T
        return total


@dataclass(frozen=True)
class Outcome:
    values: np.ndarray
    counted: np.ndarray
    log_odds: np.ndarray | None  # from the covariates; None for a quantitative trait

    def residuals_and_weights(self, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.log_odds is None:
            return self.values - predicted, np.ones(len(self.values))
        risks = expit(self.log_odds + predicted)
        return (self.values - risks) * self.counted, risks * (1 - risks) * self.counted

    def loss(self, predicted: np.ndarray) -> np.ndarray:
        if self.log_odds is None:
            return ((self.values - predicted) ** 2).sum(axis=-1)
        return -log_expit((2 * self.values - 1) * (self.log_odds + predicted)) @ self.counted


def stack_traits(
    parts: Sequence[Path], cohort: Cohort, traits: Iterable[int], settings: RidgeSettings
) -> Iterator[tuple[int, np.ndarray]]:
    people = load_people(parts[0])
    targets = Targets.of(cohort, people, settings)
    return ((trait, _stack(parts, cohort, people, targets, trait)) for trait in traits)


def _stack(
    parts: Sequence[Path], cohort: Cohort, people: np.ndarray, targets: Targets, trait: int
) -> np.ndarray:
    """N_CHROMOSOMES x the store's samples: in log odds, or in SDs of the trait's residuals."""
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
    log.info(f"{name}: the penalty of heritability {HERITABILITIES[best]}, leaving out {scheme}")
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
    effects, predicted = _fit(predictors, outcome, penalties, folds)
    unseen = np.hstack([own[:, fold] for own, fold in zip(predicted, folds, strict=True)])
    best = int(outcome.loss(unseen).argmin())
    pairs = zip(effects[:, best], folds, strict=True)
    return best, np.hstack([predictors.combined(own * of_row, fold) for own, fold in pairs])


def _by_one_out(
    predictors: Predictors, outcome: Outcome, penalties: np.ndarray, of_row: np.ndarray
) -> tuple[int, np.ndarray]:
    """Each person's effects are one Newton step from everyone's, which is exact for a linear fit."""
    [effects], [predicted] = _fit(predictors, outcome, penalties, [slice(0)])
    options = []
    for own, fitted, penalty in zip(effects, predicted, penalties, strict=True):
        residuals, weights = outcome.residuals_and_weights(fitted)
        inverse = np.linalg.inv(predictors.gram(weights) + penalty * np.eye(len(own)))
        by_chromosome = predictors.combined(own * of_row)
        for chunk, rows in predictors.chunks():
            leverages = of_row @ (inverse @ rows * rows)
            pull = residuals[chunk] / (1 - weights[chunk] * leverages.sum(axis=0))
            by_chromosome[:, chunk] -= leverages * pull
        options.append(by_chromosome)
    best = int(np.argmin([outcome.loss(option.sum(axis=0)) for option in options]))
    return best, options[best]


def _fit(
    predictors: Predictors, outcome: Outcome, penalties: np.ndarray, folds: list[slice]
) -> tuple[np.ndarray, np.ndarray]:
    """Without each fold, and for each penalty: the effects, and everyone's prediction."""
    n_predictors, n = predictors.steps.shape
    shape, penalty = (len(folds), len(penalties)), penalties[:, None]
    seen = np.ones((len(folds), 1, n), bool)
    for own, fold in zip(seen, folds, strict=True):
        own[:, fold] = False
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
        log.warning("Level 1 did not settle, so the predictions may be weaker than they could be")
    return effects, predicted


def _information(
    predictors: Predictors, outcome: Outcome, folds: list[slice]
) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues and vectors of the information without each fold."""
    weights = outcome.residuals_and_weights(np.zeros(len(outcome.values)))[1]
    vectors = np.array([predictors.gram(weights, fold).astype(np.float32) for fold in folds])
    whole = vectors.sum(axis=0) if len(folds) > 1 else predictors.gram(weights)
    spectra = np.empty(vectors.shape[:2])
    for fold, own in enumerate(vectors):
        spectra[fold], own[:] = eigh(whole - own, overwrite_a=True, driver="evd")
    return np.maximum(spectra, 0), vectors


def _line_search(
    outcome: Outcome,
    predicted: np.ndarray,
    move: np.ndarray,
    penalties: np.ndarray,
    effects: np.ndarray,
    direction: np.ndarray,
) -> np.ndarray:
    """Newton's steps along each direction, none of which moves a log odds by more than 1."""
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
