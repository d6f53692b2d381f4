"""Training a stack of models side by side, each with its own early stop."""

import logging
import math
import time
import warnings
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment
from torch import Tensor

from rvflow.deepset.batches import Epochs
from rvflow.deepset.ensemble import orient
from rvflow.deepset.objective import Objective
from rvflow.deepset.problem import Models, Recipe, SeedGenes, Targets
from rvflow.runtime.progress import SECONDS_BETWEEN_LINES

log = logging.getLogger(__name__)


class Checkpoints(Protocol):
    """Where the state of a run is kept, so that it can go on after being killed."""

    def load(self) -> dict[str, Any] | None:
        """Return the latest saved state, or None if there is none."""
        ...

    def is_due(self) -> bool:
        """Say whether it is time to save again."""
        ...

    def save(self, state: dict[str, Any]) -> None: ...


class Training(pl.LightningModule):
    """Optimises an objective, and keeps each model's parameters from its best epoch.

    `history` holds the validation losses as epochs x models, with NaN after a model's stop.
    """

    def __init__(
        self, objective: Objective, generator: torch.Generator, checkpoints: Checkpoints | None
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.objective, self.recipe = objective, objective.recipe
        self.generator, self.checkpoints = generator, checkpoints
        self.register_buffer("best_parameters", objective.network.flat.detach().clone())
        self.history = np.empty((0, len(objective.network.flat)))
        self._resumed = checkpoints and checkpoints.load()
        if self._resumed:
            self.load_state_dict(self._resumed["module"])
            self.history = self._resumed["history"].numpy()
            generator.set_state(self._resumed["generator"])
            log.info(f"Resuming after epoch {len(self.history)}")
        self._reported = time.monotonic()

    best_parameters: Tensor

    def training_step(self, run: list[np.ndarray], _: int) -> None:
        """Take a step for each batch of a run. Lightning's work per call rivals a small batch's."""
        [optimizer] = self.trainer.optimizers
        for cells in run:
            self.objective.training_loss(self.objective.pairs.batch(cells)).backward()
            optimizer.step()
            optimizer.zero_grad()

    def on_train_epoch_end(self) -> None:
        """Validate, keep the parameters that improved, and stop or save a checkpoint if due."""
        loss = self.objective.validation_loss(self.objective.predict)
        loss[self._stopped()] = np.nan
        better = np.flatnonzero(loss < np.fmin.reduce(self.history, initial=np.inf))
        self.best_parameters[better] = self.objective.network.flat.detach()[better]
        self.history = np.vstack([self.history, loss])
        stopped = self._stopped()
        self.trainer.should_stop = (
            bool(stopped.all()) or len(self.history) >= self.recipe.max_epochs
        )
        if self.checkpoints and self.checkpoints.is_due() and not self.trainer.should_stop:
            self.checkpoints.save(
                {
                    "module": self.state_dict(),
                    "optimizer": self.trainer.optimizers[0].state_dict(),
                    "history": torch.from_numpy(self.history),
                    "generator": self.generator.get_state(),
                }
            )
        if time.monotonic() - self._reported >= SECONDS_BETWEEN_LINES:
            self._reported = time.monotonic()
            log.info(
                f"Epoch {len(self.history)}: validation loss {np.nanmin(self.history, 0).mean():.5f}, "
                f"{(~stopped).sum()} of {len(loss)} models still training"
            )

    def _stopped(self) -> np.ndarray:
        """Mark the models that have gone `patience` epochs without a gain on their best so far."""
        recipe, history = self.recipe, self.history
        if len(history) < max(recipe.min_epochs, recipe.patience + 1):
            return np.zeros(history.shape[1], bool)
        gains = history[1:] < np.fmin.accumulate(history)[:-1] - recipe.min_improvement
        return np.isnan(history[-1]) | ~gains[-recipe.patience :].any(axis=0)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        rate, decay = self.recipe.learning_rate, self.recipe.weight_decay
        optimizer = torch.optim.AdamW(self.parameters(), lr=rate, weight_decay=decay, fused=True)
        if self._resumed:
            optimizer.load_state_dict(self._resumed["optimizer"])
        return optimizer

    def transfer_batch_to_device(
        self, batch: Any, device: torch.device, dataloader_idx: int
    ) -> Any:
        return batch  # the cells stay on the host


def train_folds(
    seeds: SeedGenes,
    targets: Targets,
    folds: Sequence[int],
    recipe: Recipe,
    n_restarts: int,
    random_seed: int,
    device: torch.device | None = None,
    checkpoints: Checkpoints | None = None,
) -> Models:
    """Train `n_restarts` models for each fold, and return each as it was at its best epoch.

    `folds` gives the number of each fold in `targets`. By default a GPU is used if there is one.
    """
    device = device or torch.device("cuda" if torch.cuda.is_available() else "cpu")
    generator = torch.Generator().manual_seed(random_seed)
    objective = Objective(seeds, targets, recipe, n_restarts, generator, device)
    pairs = objective.pairs
    log.info(
        f"Training {len(folds) * n_restarts} models on {len(pairs):,} sample-trait pairs, on {device}"
    )
    loss_without_genes = objective.validation_loss(objective.without_genes)
    n_batches = max(
        recipe.min_steps_per_epoch, math.ceil(objective.n_trained_on / recipe.batch_size)
    )
    training = Training(objective, generator, checkpoints)
    logging.getLogger("pytorch_lightning").setLevel(logging.WARNING)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
        pl.Trainer(
            accelerator=device.type,
            devices=1,
            # One process trains, so Lightning must not take a Slurm job for a distributed run.
            plugins=[LightningEnvironment()],
            max_epochs=recipe.max_epochs,
            barebones=True,
        ).fit(training, Epochs(pairs, n_batches, generator))
    parameters = training.best_parameters.cpu().numpy()
    return Models(
        scaling=seeds.scaling,
        fold=np.repeat(folds, n_restarts),
        parameters=parameters,
        unit=orient(parameters, seeds.inputs, seeds.is_plof),
        validation_loss=training.history.T / loss_without_genes[:, None],
    )
