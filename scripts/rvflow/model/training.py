"""Training the restarts of one fold side by side, on the multi-trait loss.

    prediction = covariates x alpha + sum over the trait's seed genes of w x score

The restarts share batches, but each has its own start, validation split and early stop.
"""

import logging
import math
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment
from torch import Tensor, nn

from rvflow.model.batches import Batch, Epochs, Pairs
from rvflow.model.ensemble import orient
from rvflow.model.network import DeepSets, take, uniform_like_linear
from rvflow.model.problem import Recipe, SeedGenes, TrainedFold
from rvflow.progress import SECONDS_BETWEEN_LINES

log = logging.getLogger(__name__)
PAIRS_PER_VALIDATION_BATCH = 100_000
# A rough impairment by consequence, from which the gene weights start.
PRIOR_PLOF, PRIOR_MISSENSE = 1.0, 0.3


def _sum_by(groups: Tensor, values: Tensor, n_groups: int) -> Tensor:
    totals = values.new_zeros(len(values), n_groups)
    return totals.scatter_add(1, groups.expand(len(values), -1), values)


class MultiTraitModel(pl.LightningModule):
    def __init__(
        self,
        seeds: SeedGenes,
        pairs: Pairs,
        covariates: np.ndarray,
        recipe: Recipe,
        n_restarts: int,
        generator: torch.Generator,
    ) -> None:
        super().__init__()
        self.pairs, self.recipe = pairs, recipe
        device = pairs.device
        self.network = DeepSets.random(n_restarts, seeds.scaling.n_inputs, generator)
        self.in_training = self._split(n_restarts, generator).to(device)
        # The loss is the mean over traits of the mean squared error.
        self.pair_weights = 1 / (pairs.n_traits * torch.bincount(pairs.traits))[pairs.traits]
        self.covariates = torch.tensor(covariates, dtype=torch.float32, device=device)
        self.trait_of_weight = torch.tensor(seeds.trait_of_weight, device=device)
        in_order = torch.arange(len(pairs), device=device).split(PAIRS_PER_VALIDATION_BATCH)
        self.validation_batches = [pairs.batch(some) for some in in_order]
        if recipe.prepared:
            self.gene_weights = nn.Parameter(self._burden_estimates(seeds))
        else:
            fan_in = covariates.shape[1] + len(seeds.trait_of_weight) // pairs.n_traits
            shapes = [(len(seeds.trait_of_weight),), (pairs.n_traits, covariates.shape[1])]
            self.gene_weights, self.covariate_weights = (
                nn.Parameter(uniform_like_linear((n_restarts, *shape), fan_in, generator))
                for shape in shapes
            )
        self.best_parameters = self.network.flat.detach().clone().to(device)
        self.best_loss = np.full(n_restarts, np.inf)
        self.best_epoch = np.zeros(n_restarts, np.int64)
        self.epochs_without_gain = np.zeros(n_restarts, np.int64)
        self.stopped = np.zeros(n_restarts, bool)
        self.history: list[np.ndarray] = []
        self._reported = time.monotonic()

    def predict(self, batch: Batch) -> Tensor:
        """Restarts x pairs."""
        scores = self.network(batch.inputs, batch.members, batch.sizes)
        baseline = scores[:, :1]
        effects = take(scores - baseline, batch.set_of_entry)
        effects = effects * take(self.gene_weights, batch.weight_of_entry)
        prediction = _sum_by(batch.pair_of_entry, effects, len(batch.pairs))
        if self.recipe.prepared:
            # The targets have mean 0, so each trait's burden is centred in the same way.
            traits, ones = self.pairs.traits[batch.pairs], torch.ones_like(prediction[:1])
            sizes = _sum_by(traits, ones, self.pairs.n_traits).clamp(min=1)
            return prediction - take(
                _sum_by(traits, prediction, self.pairs.n_traits) / sizes, traits
            )
        traits = self.pairs.traits[batch.pairs]
        by_trait = self.covariate_weights @ self.covariates[self.pairs.people[batch.pairs]].T
        everyone = baseline * _sum_by(self.trait_of_weight, self.gene_weights, self.pairs.n_traits)
        own_trait = traits.expand(len(scores), 1, -1)
        return prediction + (by_trait + everyone.unsqueeze(2)).gather(1, own_trait).squeeze(1)

    def training_step(self, batch: Batch, _: int) -> Tensor:
        weights = self.pair_weights[batch.pairs] * take(self.in_training, batch.pairs)
        weights /= weights.sum(1, keepdim=True).clamp(min=1e-30)
        return ((self.predict(batch) - self.pairs.targets[batch.pairs]).square() * weights).sum()

    @torch.no_grad()
    def validation_loss(self, predict: Callable[[Batch], Tensor]) -> np.ndarray:
        totals = []
        for batch in self.validation_batches:
            weights = self.pair_weights[batch.pairs] * ~take(self.in_training, batch.pairs)
            errors = (predict(batch) - self.pairs.targets[batch.pairs]).square()
            totals.append(torch.stack([(errors * weights).sum(1), weights.sum(1)]))
        errors, weights = torch.stack(totals).double().sum(0)
        return (errors / weights).cpu().numpy()

    def on_train_epoch_end(self) -> None:
        loss = np.where(self.stopped, np.nan, self.validation_loss(self.predict))
        self.history.append(loss)
        epoch = len(self.history)
        gained = loss < self.best_loss - self.recipe.min_improvement
        self.epochs_without_gain = np.where(gained, 0, self.epochs_without_gain + 1)
        better = np.flatnonzero(loss < self.best_loss)
        self.best_loss[better], self.best_epoch[better] = loss[better], epoch
        self.best_parameters[better] = self.network.flat.detach()[better]
        if epoch >= self.recipe.min_epochs:
            self.stopped |= self.epochs_without_gain >= self.recipe.patience
        self.trainer.should_stop = bool(self.stopped.all())
        if time.monotonic() - self._reported >= SECONDS_BETWEEN_LINES:
            self._reported = time.monotonic()
            log.info(
                f"Epoch {epoch}: validation loss {self.best_loss.mean():.5f}, "
                f"{(~self.stopped).sum()} of {len(loss)} restarts still training"
            )

    def configure_optimizers(self) -> torch.optim.Optimizer:
        rate, decay = self.recipe.learning_rate, self.recipe.weight_decay
        return torch.optim.AdamW(self.parameters(), lr=rate, weight_decay=decay, fused=True)

    def transfer_batch_to_device(
        self, batch: Any, device: torch.device, dataloader_idx: int
    ) -> Any:
        return batch  # batches are made on the device

    def _split(self, n_restarts: int, generator: torch.Generator) -> Tensor:
        def of_trait(n: int) -> Tensor:
            return torch.randperm(n, generator=generator) >= self.recipe.validation_share * n

        sizes = torch.bincount(self.pairs.traits).tolist()
        return torch.stack([torch.cat([of_trait(n) for n in sizes]) for _ in range(n_restarts)])

    def _burden_estimates(self, seeds: SeedGenes) -> Tensor:
        """Each gene weight's slope on the prior impairment, in each restart's training pairs."""
        prior = np.where(seeds.is_plof, PRIOR_PLOF, PRIOR_MISSENSE * seeds.is_missense)
        by_set = torch.tensor([0.0, *prior], dtype=torch.float32, device=self.pairs.device)
        products = squares = self.in_training.new_zeros(1, dtype=torch.float32)
        for batch in self.validation_batches:
            single = by_set[batch.columns]
            owners = torch.repeat_interleave(batch.sizes)
            pooled = single.new_zeros(len(batch.sizes))
            pooled = pooled.scatter_reduce(0, owners, single[batch.members], "amax")
            pair = batch.pairs[batch.pair_of_entry]
            burden = torch.cat([single, pooled])[batch.set_of_entry] * take(self.in_training, pair)
            groups, n_weights = batch.weight_of_entry, len(seeds.trait_of_weight)
            products = products + _sum_by(groups, burden * self.pairs.targets[pair], n_weights)
            squares = squares + _sum_by(groups, burden.square(), n_weights)
        return products / (squares + 1)


def train_fold(
    seeds: SeedGenes,
    traits: np.ndarray,
    residuals: np.ndarray,
    covariates: np.ndarray,
    recipe: Recipe,
    n_restarts: int,
    random_seed: int,
    device: torch.device | None = None,
) -> TrainedFold:
    """`traits` and their `residuals` are traits x samples, NaN for whoever must not be seen."""
    device = device or torch.device("cuda" if torch.cuda.is_available() else "cpu")
    generator = torch.Generator().manual_seed(random_seed)
    if recipe.prepared:
        traits = residuals = residuals / np.nanstd(residuals, axis=1, keepdims=True)
    pairs = Pairs(seeds, traits, device)
    explained = torch.tensor((traits - residuals)[~np.isnan(traits)], device=device).float()
    log.info(f"Training {n_restarts} restarts on {len(pairs):,} sample-trait pairs, on {device}")
    model = MultiTraitModel(seeds, pairs, covariates, recipe, n_restarts, generator)
    loss_without_genes = model.validation_loss(lambda batch: explained[batch.pairs])
    trained_on = len(pairs) * (1 - recipe.validation_share)
    n_batches = max(recipe.min_steps_per_epoch, math.ceil(trained_on / recipe.batch_size))
    logging.getLogger("pytorch_lightning").setLevel(logging.WARNING)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pytorch_lightning")
        pl.Trainer(
            accelerator=device.type,
            devices=1,
            # One process trains, so Lightning must not take a Slurm job for a distributed run.
            plugins=[LightningEnvironment()],
            max_epochs=recipe.max_epochs,
            barebones=True,
        ).fit(model, Epochs(pairs, n_batches, generator))
    parameters = model.best_parameters.cpu().numpy()
    return TrainedFold(
        scaling=seeds.scaling,
        parameters=parameters,
        unit=orient(parameters, seeds),
        validation_loss=np.array(model.history),
        loss_without_genes=loss_without_genes,
    )
