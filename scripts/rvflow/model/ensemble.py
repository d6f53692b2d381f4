"""Trained models, and the gene impairment scores that they give together."""

from collections.abc import Sequence

import numpy as np
import torch

from rvflow.model.network import DeepSets
from rvflow.model.problem import SeedGenes, TrainedFold
from rvflow.model.sets import VariantSets

DEAD_UNIT = 1e-6
TOP_SHARE = 0.05
VARIANTS_PER_PASS = 2048


def orient(parameters: np.ndarray, seeds: SeedGenes) -> np.ndarray:
    """Each model's mean score for a pLoF variant of a seed gene, less the non-carrier's.

    Where pLoF variants are absent, or move the score less than most do, dividing by that would
    blow up the scale. The variants that move it most then stand in for them.
    """
    network = DeepSets.stored(parameters, seeds.scaling.n_inputs)
    zero_row, variants = torch.from_numpy(seeds.inputs).tensor_split([1], dim=1)
    passes = [
        network(torch.cat([zero_row, part], 1)) for part in variants.split(VARIANTS_PER_PASS, 1)
    ]
    shifts = torch.cat([scores[:, 1:] - scores[:, :1] for scores in passes], 1).double().numpy()
    units = []
    for shift in shifts:
        unit = shift[seeds.is_plof].mean() if seeds.is_plof.any() else 0.0
        if abs(unit) < np.sqrt(np.mean(shift**2)):
            top = shift[np.abs(shift) >= np.quantile(np.abs(shift), 1 - TOP_SHARE)]
            unit = np.copysign(np.abs(top).mean(), top.mean())
        units.append(unit)
    return np.array(units)


def _shares(units: np.ndarray) -> np.ndarray:
    """Each restart's factor in its fold's mean. One that gives every set one score is left out."""
    alive = np.abs(units) > DEAD_UNIT
    return alive / np.where(alive, units * alive.sum(), 1)


class Ensemble:
    """Scores each person with the models of the fold that left them out."""

    def __init__(self, folds: Sequence[TrainedFold], fold_of_sample: np.ndarray) -> None:
        """Fold -1 marks a person outside training, who gets the mean of all models."""
        self.scaling = folds[0].scaling
        self._fold_of_sample = fold_of_sample
        parameters = np.concatenate([fold.parameters for fold in folds])
        self._network = DeepSets.stored(parameters, self.scaling.n_inputs)
        by_fold = torch.block_diag(*(torch.tensor(_shares(fold.unit)) for fold in folds))
        self._averaging = torch.cat([by_fold, by_fold.mean(0, keepdim=True)]).float()

    def score(self, annotations: np.ndarray, carriers: np.ndarray, sets: VariantSets) -> np.ndarray:
        """One gene's scores: 0 for a non-carrier, and about 1 for a typical pLoF carrier."""
        inputs = torch.from_numpy(self.scaling.transform(annotations))
        sizes = torch.from_numpy(np.diff(sets.member_offsets))
        with torch.inference_mode():
            scores = self._network(inputs, torch.from_numpy(sets.members), sizes)
            by_fold = (self._averaging @ (scores - scores[:, :1])).numpy()
        return by_fold[self._fold_of_sample[carriers], sets.of_carrier]
