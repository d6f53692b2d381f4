"""Trained models, and the gene impairment scores that they give together."""

import numpy as np
import torch

from rvflow.deepset.network import DeepSets
from rvflow.deepset.problem import Models
from rvflow.deepset.sets import VariantSets

DEAD_UNIT = 1e-6
TOP_FRACTION = 0.05
VARIANTS_PER_PASS = 2048


def _shifts(network: DeepSets, inputs: np.ndarray) -> torch.Tensor:
    """Return models x variants: the score of each variant alone, less the non-carrier's."""
    zero_row, variants = torch.from_numpy(inputs).tensor_split([1], dim=1)
    passes = [
        network(torch.cat([zero_row, batch], 1)) for batch in variants.split(VARIANTS_PER_PASS, 1)
    ]
    return torch.cat([scores[:, 1:] - scores[:, :1] for scores in passes], 1)


def orient(parameters: np.ndarray, inputs: np.ndarray, is_plof: np.ndarray) -> np.ndarray:
    """Return each model's unit: its mean score for a pLoF variant, less the non-carrier's.

    Where pLoF variants are absent, or move the score less than most do, dividing by that would blow
    up the scale. The variants that move it most then stand in for them.
    """
    units = []
    for shift in _shifts(DeepSets.stored(parameters, len(inputs)), inputs).double().numpy():
        unit = shift[is_plof].mean() if is_plof.any() else 0.0
        if abs(unit) < np.sqrt(np.mean(shift**2)):
            top = shift[np.abs(shift) >= np.quantile(np.abs(shift), 1 - TOP_FRACTION)]
            unit = np.copysign(np.abs(top).mean(), top.mean())
        units.append(unit)
    return np.array(units)


class Ensemble:
    """Scores each person with the models of the fold that left them out.

    Fold -1 marks a person outside training, who gets the mean of all folds. A score is 0 for a
    non-carrier and about 1 for a typical pLoF carrier. Without `rescaled`, it is the rise of the
    networks' own output above `baseline`.
    """

    def __init__(self, models: Models, fold_of_sample: np.ndarray, rescaled: bool = True) -> None:
        self.scaling, self.fold_of_sample = models.scaling, fold_of_sample
        self._network = DeepSets.stored(models.parameters, self.scaling.n_inputs)
        # A model that gives every set one score is left out of its fold.
        alive = np.abs(models.unit) > DEAD_UNIT
        members = (models.fold == np.arange(models.n_folds)[:, None]) & alive
        by_fold = members / np.maximum(members.sum(axis=1, keepdims=True), 1)
        by_fold /= np.where(alive & rescaled, models.unit, 1)
        self._averaging = torch.tensor(np.vstack([by_fold, by_fold.mean(axis=0)])).float()
        zero_row = torch.from_numpy(self.scaling.transform(np.empty((0, len(self.scaling.names)))))
        self.baseline = 0.0 if rescaled else float(self._averaging[-1] @ self._network(zero_row))

    def score_sets(self, annotations: np.ndarray, sets: VariantSets) -> np.ndarray:
        """Score one gene's variant sets, from its annotations as variants x names.

        The result has a column for each set. It has a row for each fold, and a last for their mean.
        """
        inputs = torch.from_numpy(self.scaling.transform(annotations))
        sizes = torch.from_numpy(np.diff(sets.member_offsets))
        with torch.inference_mode():
            scores = self._network(inputs, torch.from_numpy(sets.members), sizes)
            return (self._averaging @ (scores - scores[:, :1])).numpy()

    def score_variants(self, annotations: np.ndarray) -> np.ndarray:
        """Score each variant as if carried alone, with the rows of `score_sets`."""
        return (
            self._averaging @ _shifts(self._network, self.scaling.transform(annotations))
        ).numpy()
