"""The multi-trait loss of a stack of models: some folds, each with its restarts.

    prediction = covariates x alpha + sum over the trait's seed genes of w x score

The models share batches, but each has its own start, and its own pairs to train and validate on.
A pair that a model's fold leaves out has weight 0 in both.
"""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, softplus

from rvflow.deepset.batches import Batch, Pairs
from rvflow.deepset.network import DeepSets, take, uniform_like_linear
from rvflow.deepset.pooling import pool
from rvflow.deepset.problem import Recipe, SeedGenes, Targets

PAIRS_PER_VALIDATION_BATCH = 100_000
# A rough impairment by consequence, from which the gene weights start.
PRIOR_PLOF, PRIOR_MISSENSE = 1.0, 0.3
NO_RISK = -30.0  # the log odds that stand in for a pair that is left out


def _sum_by(groups: Tensor, values: Tensor, n_groups: int) -> Tensor:
    totals = values.new_zeros(len(values), n_groups)
    return totals.scatter_add_(1, groups.expand(len(values), -1), values)


def _at(by_cell: Tensor, batch: Batch) -> Tensor:
    return take(by_cell, batch.cells.flatten()).unflatten(1, batch.cells.shape)


class Objective(nn.Module):
    """The networks, the weights that link their scores to the traits, and the data to fit."""

    def __init__(
        self,
        seeds: SeedGenes,
        targets: Targets,
        recipe: Recipe,
        n_restarts: int,
        generator: torch.Generator,
        device: torch.device,
    ) -> None:
        super().__init__()
        present = ~np.isnan(targets.values).all(axis=0)
        self.pairs = pairs = Pairs(seeds, present, device)
        self.recipe, self.n_restarts = recipe, n_restarts
        n_models = len(targets.values) * n_restarts

        def tensor(values: np.ndarray) -> Tensor:
            return torch.as_tensor(values, dtype=torch.float32, device=device).contiguous()

        self.network = DeepSets.random(n_models, seeds.scaling.n_inputs, generator)
        self.inputs = tensor(seeds.inputs.T)
        self.is_logistic = torch.tensor(targets.logistic, device=device)
        self.has_logistic = bool(targets.logistic.any())
        self.trait_of_weight = torch.tensor(seeds.trait_of_weight, device=device)
        self.values = tensor(targets.values).flatten(1)
        self.fitted = tensor(targets.fitted).flatten(1)
        in_training = self._split(targets.values, generator)
        self.in_training = torch.from_numpy(in_training).to(device)
        self.n_trained_on = np.count_nonzero(in_training[0])
        # The loss is the mean over traits of each one's mean.
        self.trait_weights = tensor(1 / (pairs.n_traits * present.sum(axis=1).clip(min=1)))
        if recipe.prepared:
            self.gene_weights = nn.Parameter(self._burden_estimates(seeds))
        else:
            self.covariates = tensor(targets.covariates)
            n_covariates = targets.covariates.shape[1]
            fan_in = n_covariates + len(seeds.trait_of_weight) // pairs.n_traits
            self.gene_weights, self.covariate_weights = (
                nn.Parameter(uniform_like_linear((n_models, *shape), fan_in, generator))
                for shape in [(len(seeds.trait_of_weight),), (pairs.n_traits, n_covariates)]
            )

    def predict(self, batch: Batch) -> Tensor:
        """Predict the batch's traits, as models x rows x width.

        For a logistic trait, the prediction is the log odds beyond those of the covariates.
        """
        inputs = self.inputs.index_select(0, batch.columns).T
        scores = self.network(inputs, batch.members, batch.sizes)
        baseline = scores[:, :1]
        effects = take(scores - baseline, batch.set_of_entry)
        effects = effects * take(self.gene_weights, batch.weight_of_entry)
        prediction = _sum_by(batch.place_of_entry, effects, batch.cells.numel())
        prediction = prediction.unflatten(1, batch.cells.shape)
        if self.recipe.prepared:
            # The targets have mean 0, so each trait's burden is centred in the same way.
            sizes = self._trait_totals(batch.is_pair[None], batch.traits)
            return prediction - self._trait_totals(prediction, batch.traits) / sizes
        everyone = baseline * _sum_by(self.trait_of_weight, self.gene_weights, self.pairs.n_traits)
        by_covariates = torch.baddbmm(
            take(everyone, batch.traits).T.unsqueeze(2),
            self.covariate_weights.index_select(1, batch.traits).transpose(0, 1),
            embedding(batch.people, self.covariates).mT,
        )
        return prediction + by_covariates.transpose(0, 1)

    def losses(self, prediction: Tensor, batch: Batch) -> Tensor:
        """Return each pair's loss, in the shape of `prediction`.

        It is the squared error, or the deviance for a logistic trait. Both count in units of
        chi-square.
        """
        values = self._by_model(_at(self.values, batch).nan_to_num_())
        losses = (prediction - values).square()
        if not self.has_logistic:
            return losses
        [rows] = self.is_logistic[batch.traits].nonzero(as_tuple=True)
        traits, fitted = batch.traits[rows], self._by_model(self._fitted(batch)[:, rows])
        log_odds, risks = fitted + prediction.index_select(1, rows), fitted.sigmoid()
        # A Newton step for the intercept keeps the expected number of cases as it is.
        excess, slopes = (
            self._trait_totals(terms, traits)
            for terms in (log_odds.sigmoid() - risks, risks * (1 - risks))
        )
        log_odds = log_odds - excess / (slopes + 1)
        return losses.index_copy(1, rows, 2 * (softplus(log_odds) - values[:, rows] * log_odds))

    def training_loss(self, batch: Batch) -> Tensor:
        """Return the sum over models of each one's mean loss on its training pairs in the batch."""
        weights = self._weights(batch, _at(self.in_training, batch))
        weights /= weights.sum((1, 2), keepdim=True).clamp(min=1e-30)
        return (self.losses(self.predict(batch), batch) * weights).sum()

    def without_genes(self, batch: Batch) -> Tensor:
        """Return what `predict` would give from the covariates alone."""
        return self._by_model(self._fitted(batch)) * (not self.recipe.prepared)

    @torch.no_grad()
    def validation_loss(self, predict: Callable[[Batch], Tensor]) -> np.ndarray:
        """Return each model's mean loss on its validation pairs, as `predict` predicts them."""
        totals = []
        for batch in self._in_order():
            is_seen = self._by_model(~_at(self.values, batch).isnan())
            weights = self._weights(batch, is_seen & ~_at(self.in_training, batch))
            losses = self.losses(predict(batch), batch)
            totals.append(torch.stack([(losses * weights).sum((1, 2)), weights.sum((1, 2))]))
        losses, weights = torch.stack(totals).double().sum(0)
        return (losses / weights).cpu().numpy()

    def _in_order(self) -> Iterator[Batch]:
        for start in range(0, len(self.pairs), PAIRS_PER_VALIDATION_BATCH):
            yield self.pairs.batch(self.pairs.cells[start : start + PAIRS_PER_VALIDATION_BATCH])

    def _weights(self, batch: Batch, counts: Tensor) -> Tensor:
        by_pair = self.trait_weights.index_select(0, batch.traits).unsqueeze(1) * batch.is_pair
        # PyTorch converts bytes several times faster than booleans.
        return counts.view(torch.uint8) * by_pair

    def _fitted(self, batch: Batch) -> Tensor:
        return _at(self.fitted, batch).nan_to_num_(NO_RISK).where(batch.is_pair, NO_RISK)

    def _trait_totals(self, values: Tensor, traits: Tensor) -> Tensor:
        """Return, for each row, the sum over all the rows of its trait."""
        return take(_sum_by(traits, values.sum(2), self.pairs.n_traits), traits).unsqueeze(2)

    def _by_model(self, by_fold: Tensor) -> Tensor:
        return by_fold.unsqueeze(1).expand(-1, self.n_restarts, -1, -1).flatten(0, 1)

    def _split(self, values: np.ndarray, generator: torch.Generator) -> np.ndarray:
        """Draw whether each model trains on each pair, as models x cells."""
        chosen = np.zeros((len(values), self.n_restarts, *values.shape[1:]), bool)
        for fold, restart, trait in np.ndindex(chosen.shape[:3]):
            seen = np.flatnonzero(~np.isnan(values[fold, trait]))
            ranks = torch.randperm(len(seen), generator=generator)
            is_trained_on = ranks >= self.recipe.validation_fraction * len(seen)
            chosen[fold, restart, trait, seen] = is_trained_on.numpy()
        return chosen.reshape(len(values) * self.n_restarts, -1)

    def _burden_estimates(self, seeds: SeedGenes) -> Tensor:
        """Return each gene weight's slope on the prior impairment, from each model's pairs."""
        prior = np.where(seeds.is_plof, PRIOR_PLOF, PRIOR_MISSENSE * seeds.is_missense)
        by_set = torch.tensor(np.append(0, prior), dtype=torch.float32, device=self.pairs.device)
        products = squares = self.values.new_zeros(1)
        for batch in self._in_order():
            worst = pool(by_set[batch.columns].view(1, 1, -1), batch.members, batch.sizes)
            cells, groups = batch.cells.take(batch.place_of_entry), batch.weight_of_entry
            burden = worst.take(batch.set_of_entry) * take(self.in_training, cells)
            is_logistic = self.is_logistic[self.trait_of_weight[groups]]
            risks = take(self.fitted, cells).nan_to_num_(NO_RISK).sigmoid() * is_logistic
            residuals = take(self.values, cells).nan_to_num_() - risks
            variances = risks * (1 - risks) + ~is_logistic
            residuals, variances = (
                by_fold.repeat_interleave(self.n_restarts, 0) for by_fold in (residuals, variances)
            )
            n_weights = len(self.trait_of_weight)
            products = products + _sum_by(groups, burden * residuals, n_weights)
            squares = squares + _sum_by(groups, burden.square() * variances, n_weights)
        slopes = products / (squares + 1)
        # For a rare disease, one such step estimates the odds ratio less one, and not its logarithm.
        return torch.where(self.is_logistic[self.trait_of_weight], slopes.asinh(), slopes)
