"""What goes into training and what comes out, as plain arrays."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rvflow.deepset.inputs import InputScaling
from rvflow.deepset.sets import VariantSets


@dataclass(frozen=True)
class SeedGenes:
    """The seed genes' variants and carriers, and the traits that each gene is a seed for.

    Variants and carriers are numbered across all seed genes, gene after gene.
    """

    scaling: InputScaling
    inputs: np.ndarray  # inputs x (1 + variants)
    is_plof: np.ndarray
    is_missense: np.ndarray
    gene_offsets: np.ndarray  # into the carriers
    carriers: np.ndarray  # each carrier's sample number
    sets: VariantSets
    # Each gene weight ties one trait to one of its seed genes. They ascend by trait.
    trait_of_weight: np.ndarray
    gene_of_weight: np.ndarray


@dataclass(frozen=True)
class Targets:
    """The traits to train on.

    `values` and `fitted` are folds x traits x samples, with NaN for people whom a fold must not
    see.
    """

    values: np.ndarray
    fitted: np.ndarray  # by the covariates; log odds for a logistic trait
    logistic: np.ndarray  # by trait
    covariates: np.ndarray  # samples x columns


@dataclass(frozen=True)
class Models:
    """Trained networks and their input scaling. Each array has a row for each model."""

    scaling: InputScaling
    fold: np.ndarray  # whose people the model has not seen
    parameters: np.ndarray
    unit: np.ndarray  # the rise above the non-carrier's score that reads as 1
    validation_loss: np.ndarray  # by epoch, over the loss without genes; NaN after the model's stop
    cohort: str = ""  # the tag of the store that they were trained on
    carriers: str = ""  # a sketch that recognises that store after some of its people change

    @property
    def n_folds(self) -> int:
        return int(self.fold.max()) + 1

    @property
    def tag(self) -> str:
        """Return a digest of the parameters, which ties a table of folds to these models."""
        return "m" + hashlib.sha256(self.parameters.tobytes()).hexdigest()[:10]

    def explained(self) -> dict[int, float]:
        """Return, for each fold, the fraction of the validation loss that the seed genes remove."""
        best = np.fmin.reduce(self.validation_loss, axis=1, initial=np.nan)
        return {
            int(fold): 1 - float(best[self.fold == fold].mean()) for fold in np.unique(self.fold)
        }

    @classmethod
    def joined(cls, parts: Sequence["Models"]) -> "Models":
        """Join the models that separate jobs trained with one input scaling."""
        n_epochs = max(part.validation_loss.shape[1] for part in parts)
        losses = [
            np.pad(loss, [(0, 0), (0, n_epochs - loss.shape[1])], constant_values=np.nan)
            for loss in (part.validation_loss for part in parts)
        ]
        rows = zip(*((part.fold, part.parameters, part.unit) for part in parts), strict=True)
        fold, parameters, unit = map(np.concatenate, rows)
        return cls(parts[0].scaling, fold, parameters, unit, np.concatenate(losses))


@dataclass(frozen=True)
class Recipe:
    """How the networks are optimised.

    `prepared` training scales the inputs, takes the covariates out of the traits beforehand and
    starts each gene weight at its burden estimate. Otherwise all is learnt from a random start.
    """

    prepared: bool
    logistic: bool  # for binary traits; it needs `prepared`
    learning_rate: float
    batch_size: int  # sample-trait pairs that each model trains on in a step, at most
    min_steps_per_epoch: int
    min_epochs: int
    max_epochs: int
    patience: int
    min_improvement: float = 1e-5
    weight_decay: float = 0.01
    validation_fraction: float = 0.2


RECIPES = {
    "default": Recipe(
        prepared=True,
        logistic=True,
        learning_rate=0.02,
        batch_size=200_000,
        min_steps_per_epoch=8,
        min_epochs=10,
        max_epochs=200,
        patience=5,
    ),
    "paper": Recipe(
        prepared=False,
        logistic=False,
        learning_rate=0.001,
        batch_size=1024,
        min_steps_per_epoch=1,
        min_epochs=50,
        max_epochs=1000,
        patience=3,
    ),
}
