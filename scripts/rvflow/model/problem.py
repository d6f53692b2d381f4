"""What goes into training and what comes out, as plain arrays."""

from dataclasses import dataclass

import numpy as np

from rvflow.model.inputs import InputScaling
from rvflow.model.sets import VariantSets


@dataclass(frozen=True)
class SeedGenes:
    """Variants and carriers are numbered across all seed genes, gene after gene."""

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
class TrainedFold:
    scaling: InputScaling
    parameters: np.ndarray  # restarts x numbers
    unit: np.ndarray  # each restart's rise above the non-carrier's score that reads as 1
    validation_loss: np.ndarray  # epochs x restarts, NaN once a restart has stopped
    loss_without_genes: np.ndarray

    @property
    def explained(self) -> float:
        """The share of the validation loss that the model removes."""
        best = np.nanmin(self.validation_loss, axis=0)
        return float(1 - best.mean() / self.loss_without_genes.mean())


@dataclass(frozen=True)
class Recipe:
    """`prepared` training scales the inputs, takes the covariates out of the traits beforehand and
    starts each gene weight at its burden estimate. Otherwise all is learnt from a random start.
    """

    prepared: bool
    learning_rate: float
    batch_size: int  # sample-trait pairs that each model trains on in a step, at most
    min_steps_per_epoch: int
    min_epochs: int
    max_epochs: int
    patience: int
    min_improvement: float = 1e-5
    weight_decay: float = 0.01
    validation_share: float = 0.2


RECIPES = {
    "default": Recipe(
        prepared=True,
        learning_rate=0.02,
        batch_size=200_000,
        min_steps_per_epoch=8,
        min_epochs=10,
        max_epochs=200,
        patience=5,
    ),
    "paper": Recipe(
        prepared=False,
        learning_rate=0.001,
        batch_size=1024,
        min_steps_per_epoch=1,
        min_epochs=50,
        max_epochs=1000,
        patience=3,
    ),
}
