"""Level 0: in each block of SNPs, ridge regressions that predict every trait out of sample.

With G the block's scaled genotypes, clear of the covariates, the effects are (GG' + penalty)^-1 Gy.
All traits share GG' and its factors, which are nearly all of the work.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from scipy.linalg import cho_factor, cho_solve, get_blas_funcs
from scipy.special import chdtrc

from rvflow.config.settings.whole_genome import RidgeSettings
from rvflow.phenotypes.cohort import Cohort
from rvflow.runtime.compiled import compiled
from rvflow.runtime.progress import progress
from rvflow.stats.null import whitener_of
from rvflow.store.versions import create_hdf5, open_hdf5, reading_hdf5
from rvflow.whole_genome.snps import Panel

KIND = "block predictions"
HERITABILITIES = np.array([0.01, 0.25, 0.5, 0.75, 0.99])
PENALTY_PER_PREDICTOR = (1 - HERITABILITIES) / HERITABILITIES
FEWEST_FOR_BINARY_FOLDS = 5000
SORTED_BELOW_P = 1e-6
SINGLE_PRECISION_FROM = 1e-3  # the least penalty per person, far above the rounding of GG'
PEOPLE_PER_BATCH = 4096


@dataclass(frozen=True)
class Targets:
    """What level 0 predicts. Arrays follow the panel's people."""

    basis: np.ndarray  # of the covariates: orthonormal rows
    values: np.ndarray  # traits x people, clear of the covariates and of unit variance
    counted: np.ndarray  # traits x people: all, but for those who lack a binary trait
    folds: list[slice]
    one_out: np.ndarray  # for each trait: whether single people are left out, in place of folds

    @classmethod
    def of(cls, cohort: Cohort, people: np.ndarray, settings: RidgeSettings) -> Self:
        """Prepare the cohort's traits among `people`, and choose how to cross-validate each.

        Folds are runs of consecutive people. Leave-one-out cross-validation replaces them if the
        settings ask for it, for a binary trait if `people` are fewer than 5,000, and for a trait
        whose mean differs between folds or whose people lie mostly in one.
        """
        covariates, n = cohort.covariates[people], len(people)
        whitener = whitener_of(covariates, np.ones(n))
        basis = np.ascontiguousarray((covariates @ whitener[:, whitener.any(axis=0)]).T)
        values, binary = cohort.values[:, people], np.array(cohort.binary)
        known = ~np.isnan(values)
        counted = known | ~binary[:, None]
        means = np.nansum(values, axis=1) / np.maximum(known.sum(axis=1), 1)
        values = np.where(known, values, np.where(binary, 0, means)[:, None])
        values = (values - values @ basis.T @ basis) * counted
        variances = (values**2).sum(axis=1) / np.maximum(counted.sum(axis=1) - len(basis), 1)
        values /= np.sqrt(np.maximum(variances, 1e-300))[:, None]
        edges = [*(n // settings.folds * np.arange(settings.folds)), n]
        folds = [slice(start, stop) for start, stop in pairwise(edges)]
        one_out = settings.leave_one_out | (binary & (n < FEWEST_FOR_BINARY_FOLDS))
        one_out |= _differ_by_fold(cohort.residuals[:, people], known, folds)
        # If most people with a trait lie in one fold, leaving it out would leave little to fit.
        largest = np.max([known[:, fold].sum(axis=1) for fold in folds], axis=0)
        one_out |= largest > known.sum(axis=1) * (1 + 1 / len(folds)) / 2
        return cls(basis, values, counted, folds, one_out)


def _differ_by_fold(residuals: np.ndarray, known: np.ndarray, folds: list[slice]) -> np.ndarray:
    """Mark the traits whose mean residual differs between the folds.

    In a file that is sorted by a trait, the other folds' mean would give a person's value away.
    """
    variances = (residuals**2).sum(axis=1) / np.maximum(known.sum(axis=1), 1) + 1e-300
    between = sum(
        residuals[:, fold].sum(axis=1) ** 2 / np.maximum(known[:, fold].sum(axis=1), 1)
        for fold in folds
    )
    return chdtrc(len(folds) - 1, between / variances) < SORTED_BELOW_P


def predict_blocks(
    path: Path, panel: Panel, blocks: Sequence[pd.DataFrame], n_snps: int, settings: RidgeSettings
) -> None:
    """Predict every trait from each SNP block, at each penalty, and write the results to `path`.

    `n_snps` counts the SNPs of the whole model, and sets the penalties. A block's predictions are
    traits x penalties x people. Each is standardised, and kept as 16-bit multiples of its unit.
    """
    targets = Targets.of(panel.cohort, panel.people, settings)
    n_traits, n = targets.values.shape
    penalties, n_rows = n_snps * PENALTY_PER_PREDICTOR, len(HERITABILITIES)
    precision = np.float32 if penalties.min() >= SINGLE_PRECISION_FROM * n else np.float64
    basis, values = targets.basis.astype(precision), targets.values.astype(precision)
    space = np.empty((max(map(len, blocks), default=0), n), precision)
    with create_hdf5(path, KIND) as file:
        file.create_dataset("people", data=panel.people, fletcher32=True)
        file["chromosomes"] = np.array([snps["chromosome"].iloc[0] for snps in blocks], int)
        for number, block in enumerate(progress(blocks, "blocks")):
            genotypes = space[: len(block)]
            for places, dosages in panel.read(block):
                _centre(dosages, genotypes, places)
            _standardise(genotypes, basis)
            predicted = np.empty((n_traits, n_rows, n), precision)
            if (chosen := ~targets.one_out).any():
                predicted[chosen] = _by_folds(genotypes, values[chosen], targets.folds, penalties)
            if (chosen := targets.one_out).any():
                predicted[chosen] = _by_one_out(genotypes, values[chosen], penalties)
            steps, units = _rounded(predicted, targets.counted)
            file.create_dataset(f"steps/{number}", data=steps, chunks=(1, 1, n), fletcher32=True)
            file.create_dataset(f"units/{number}", data=units, fletcher32=True)


def load_people(path: Path) -> np.ndarray:
    """Return the people of a file of predictions, as places among the store's samples."""
    with open_hdf5(path, KIND) as file, reading_hdf5(path):
        return file["people"][()]


def load_chromosomes(path: Path) -> np.ndarray:
    """Return the chromosome of each SNP block in a file of predictions."""
    with open_hdf5(path, KIND) as file, reading_hdf5(path):
        return file["chromosomes"][()]


def load_predictions(paths: Sequence[Path], trait: int, n: int) -> tuple[np.ndarray, ...]:
    """Return one trait's 16-bit predictors x n people, and each predictor's unit and chromosome.

    A predictor is one SNP block's prediction at one penalty.
    """
    by_file = [load_chromosomes(path) for path in paths]
    chromosomes, n_rows = np.concatenate(by_file), len(HERITABILITIES)
    steps, units = np.empty((len(chromosomes), n_rows, n), np.int16), list[np.ndarray]()
    for path, of_blocks in zip(paths, by_file, strict=True):
        with open_hdf5(path, KIND) as file, reading_hdf5(path):
            for number in range(len(of_blocks)):
                steps[len(units)] = file[f"steps/{number}"][trait]
                units.append(file[f"units/{number}"][trait])
    return steps.reshape(-1, n), np.concatenate(units), np.repeat(chromosomes, n_rows)


@compiled(fastmath={"reassoc"})
def _centre(dosages: np.ndarray, genotypes: np.ndarray, places: np.ndarray) -> None:
    """Write each SNP's centred dosages to its place in `genotypes`. A missing call becomes 0."""
    for snp in range(len(dosages)):
        row, centred, n_called, total = dosages[snp], genotypes[places[snp]], 0, 0.0
        for person in range(len(row)):
            n_called += row[person] >= 0
            total += row[person] if row[person] >= 0 else 0
        mean = total / max(n_called, 1)
        for person in range(len(row)):
            centred[person] = row[person] - mean if row[person] >= 0 else 0


def _standardise(genotypes: np.ndarray, basis: np.ndarray) -> None:
    """Take the covariates out of each SNP and scale it to variance 1, in place."""
    explained = genotypes @ basis.T
    # NumPy would hold a second copy of the block.
    gemm = get_blas_funcs("gemm", [genotypes])
    gemm(-1, basis.T, explained.T, 1, genotypes.T, overwrite_c=True)
    left = np.vecdot(genotypes, genotypes)
    is_covariate = left <= 1e-6 * np.vecdot(explained, explained)
    dof = genotypes.shape[1] - len(basis)
    genotypes *= np.sqrt(dof / np.where(is_covariate, np.inf, left))[:, None]


def _by_folds(
    genotypes: np.ndarray, values: np.ndarray, folds: list[slice], penalties: np.ndarray
) -> np.ndarray:
    """Return traits x penalties x people, with each fold predicted from the others."""
    grams = [genotypes[:, fold] @ genotypes[:, fold].T for fold in folds]
    moments = [genotypes[:, fold] @ values[:, fold].T for fold in folds]
    gram, moment = sum(grams), sum(moments)
    predicted = np.empty((len(values), len(penalties), values.shape[1]), values.dtype)
    for fold, fold_gram, fold_moment in zip(folds, grams, moments, strict=True):
        effects = []
        for penalty in penalties:
            system = gram - fold_gram
            system.flat[:: len(system) + 1] += penalty
            factor = cho_factor(system.T, lower=True, overwrite_a=True, check_finite=False)
            effects.append(cho_solve(factor, moment - fold_moment, check_finite=False).T)
        stacked = np.stack(effects, axis=1).reshape(-1, len(genotypes))
        predicted[..., fold] = (stacked @ genotypes[:, fold]).reshape(*predicted.shape[:2], -1)
    return predicted


def _by_one_out(genotypes: np.ndarray, values: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """Return traits x penalties x people, with each person predicted from all others."""
    eigenvalues, vectors = np.linalg.eigh(genotypes @ genotypes.T)
    inverses = (1 / (eigenvalues + penalties[:, None])).astype(values.dtype)
    effects = (values @ genotypes.T @ vectors)[:, None] * inverses
    predicted = np.empty((len(values), len(penalties), values.shape[1]), values.dtype)
    for start in range(0, values.shape[1], PEOPLE_PER_BATCH):
        batch = slice(start, start + PEOPLE_PER_BATCH)
        turned = vectors.T @ genotypes[:, batch]
        leverage = inverses @ turned**2
        fitted = np.tensordot(effects, turned, 1)
        predicted[..., batch] = (fitted - leverage * values[:, None, batch]) / (1 - leverage)
    return predicted


def _rounded(predicted: np.ndarray, counted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    counted, n = counted[:, None], np.maximum(counted.sum(axis=1), 2)[:, None]
    predicted -= ((predicted * counted).sum(axis=2) / n)[..., None]
    predicted *= counted
    largest = np.abs(predicted).max(axis=2, keepdims=True)
    predicted *= np.iinfo(np.int16).max / np.where(largest > 0, largest, np.inf)
    sds = np.sqrt(np.vecdot(predicted, predicted) / (n - 1))
    return np.rint(predicted).astype(np.int16), 1 / np.where(sds > 0, sds, np.inf)
