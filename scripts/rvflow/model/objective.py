"""The multi-trait loss of a stack of models: some folds, each with its restarts.

    prediction = covariates x alpha + sum over the trait's seed genes of w x score

The models share batches, but each has its own start, and its own pairs to train and validate on.
A pair that a model's fold leaves out has weight 0 in both.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from rvflow.model.batches import Batch, Pairs
from rvflow.model.network import DeepSets, take, uniform_like_linear
from rvflow.model.problem import Recipe, SeedGenes, Targets

PAIRS_PER_VALIDATION_BATCH = 100_000
# A rough impairment by consequence, from which the gene weights start.
PRIOR_PLOF, PRIOR_MISSENSE = 1.0, 0.3
NO_RISK = -30.0  # the log odds that stand in for a pair that is left out


def _sum_by(groups: Tensor, values: Tensor, n_groups: int) -> Tensor:
    totals = values.new_zeros(len(values), n_groups)
    return totals.scatter_add(1, groups.expand(len(values), -1), values)


class Objective(nn.Module):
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
            return torch.tensor(values, dtype=torch.float32, device=device)

        self.network = DeepSets.random(n_models, seeds.scaling.n_inputs, generator)
        self.is_logistic = torch.tensor(targets.logistic, device=device)
        self.has_logistic = bool(targets.logistic.any())
        self.values = tensor(np.nan_to_num(targets.values[:, present]))
        self.fitted = tensor(np.nan_to_num(targets.fitted[:, present], nan=NO_RISK))
        seen = torch.from_numpy(~np.isnan(targets.values[:, present]))
        self.in_training = self._split(seen, generator).to(device)
        self.in_validation = seen.to(device).repeat_interleave(n_restarts, 0) & ~self.in_training
        self.n_trained_on = int(self.in_training[0].sum())
        # The loss is the mean over traits of each one's mean.
        self.pair_weights = 1 / (pairs.n_traits * torch.bincount(pairs.traits))[pairs.traits]
        in_order = torch.arange(len(pairs), device=device).split(PAIRS_PER_VALIDATION_BATCH)
        self.validation_batches = [pairs.batch(some) for some in in_order]
        if recipe.prepared:
            self.gene_weights = nn.Parameter(self._burden_estimates(seeds))
        else:
            self.covariates = tensor(targets.covariates)
            self.trait_of_weight = torch.tensor(seeds.trait_of_weight, device=device)
            n_covariates = targets.covariates.shape[1]
            fan_in = n_covariates + len(seeds.trait_of_weight) // pairs.n_traits
            self.gene_weights, self.covariate_weights = (
                nn.Parameter(uniform_like_linear((n_models, *shape), fan_in, generator))
                for shape in [(len(seeds.trait_of_weight),), (pairs.n_traits, n_covariates)]
            )

    def predict(self, batch: Batch) -> Tensor:
        """Models x pairs. For a logistic trait, the log odds beyond those of the covariates."""
        scores = self.network(batch.inputs, batch.members, batch.sizes)
        baseline, traits, n_traits = (
            scores[:, :1],
            self.pairs.traits[batch.pairs],
            self.pairs.n_traits,
        )
        effects = take(scores - baseline, batch.set_of_entry)
        effects = effects * take(self.gene_weights, batch.weight_of_entry)
        prediction = _sum_by(batch.pair_of_entry, effects, len(batch.pairs))
        if self.recipe.prepared:
            # The targets have mean 0, so each trait's burden is centred in the same way.
            sizes = _sum_by(traits, torch.ones_like(prediction[:1]), n_traits).clamp(min=1)
            return prediction - take(_sum_by(traits, prediction, n_traits) / sizes, traits)
        by_trait = self.covariate_weights @ self.covariates[self.pairs.people[batch.pairs]].T
        everyone = baseline * _sum_by(self.trait_of_weight, self.gene_weights, n_traits)
        own_trait = traits.expand(len(scores), 1, -1)
        return prediction + (by_trait + everyone.unsqueeze(2)).gather(1, own_trait).squeeze(1)

    def losses(self, prediction: Tensor, pairs: Tensor) -> Tensor:
        """Squared errors, and for logistic traits deviances: both count in units of chi-square."""
        values = self._by_model(self.values, pairs)
        losses = (prediction - values).square()
        if not self.has_logistic:
            return losses
        [own] = self.is_logistic[self.pairs.traits[pairs]].nonzero(as_tuple=True)
        traits, fitted = self.pairs.traits[pairs[own]], self._by_model(self.fitted, pairs[own])
        log_odds, risks = fitted + take(prediction, own), fitted.sigmoid()
        # A Newton step for the intercept keeps the expected number of cases as it is.
        excess, slopes = (
            _sum_by(traits, part, self.pairs.n_traits)
            for part in (log_odds.sigmoid() - risks, risks * (1 - risks))
        )
        log_odds = log_odds - take(excess / (slopes + 1), traits)
        return losses.index_copy(1, own, 2 * (softplus(log_odds) - take(values, own) * log_odds))

    def training_loss(self, batch: Batch) -> Tensor:
        weights = self.pair_weights[batch.pairs] * take(self.in_training, batch.pairs)
        weights /= weights.sum(1, keepdim=True).clamp(min=1e-30)
        return (self.losses(self.predict(batch), batch.pairs) * weights).sum()

    def without_genes(self, batch: Batch) -> Tensor:
        return self._by_model(self.fitted, batch.pairs) * (not self.recipe.prepared)

    @torch.no_grad()
    def validation_loss(self, predict: Callable[[Batch], Tensor]) -> np.ndarray:
        totals = []
        for batch in self.validation_batches:
            weights = self.pair_weights[batch.pairs] * take(self.in_validation, batch.pairs)
            losses = self.losses(predict(batch), batch.pairs)
            totals.append(torch.stack([(losses * weights).sum(1), weights.sum(1)]))
        losses, weights = torch.stack(totals).double().sum(0)
        return (losses / weights).cpu().numpy()

    def _by_model(self, by_fold: Tensor, pairs: Tensor) -> Tensor:
        own = take(by_fold, pairs)
        return own.unsqueeze(1).expand(-1, self.n_restarts, -1).flatten(0, 1)

    def _split(self, seen: Tensor, generator: torch.Generator) -> Tensor:
        traits = self.pairs.traits.cpu()

        def of_model(own: Tensor) -> Tensor:
            sizes, share = torch.bincount(traits[own]).tolist(), self.recipe.validation_share
            chosen = [torch.randperm(n, generator=generator) >= share * n for n in sizes]
            return own.masked_scatter(own, torch.cat(chosen))

        return torch.stack([of_model(own) for own in seen for _ in range(self.n_restarts)])

    def _burden_estimates(self, seeds: SeedGenes) -> Tensor:
        """Each gene weight's slope on the prior impairment, in each model's training pairs."""
        prior = np.where(seeds.is_plof, PRIOR_PLOF, PRIOR_MISSENSE * seeds.is_missense)
        by_set = torch.tensor([0.0, *prior], dtype=torch.float32, device=self.pairs.device)
        products = squares = self.values.new_zeros(1)
        for batch in self.validation_batches:
            single = by_set[batch.columns]
            owners = torch.repeat_interleave(batch.sizes)
            pooled = single.new_zeros(len(batch.sizes))
            pooled = pooled.scatter_reduce(0, owners, single[batch.members], "amax")
            pair = batch.pairs[batch.pair_of_entry]
            burden = torch.cat([single, pooled])[batch.set_of_entry] * take(self.in_training, pair)
            is_logistic = self.is_logistic[self.pairs.traits[pair]]
            risks = self._by_model(self.fitted, pair).sigmoid() * is_logistic
            residuals = self._by_model(self.values, pair) - risks
            variances = risks * (1 - risks) + ~is_logistic
            groups, n_weights = batch.weight_of_entry, len(seeds.trait_of_weight)
            products = products + _sum_by(groups, burden * residuals, n_weights)
            squares = squares + _sum_by(groups, burden.square() * variances, n_weights)
        slopes = products / (squares + 1)
        # For a rare disease, one such step estimates the odds ratio less one, and not its logarithm.
        is_logistic = self.is_logistic[torch.tensor(seeds.trait_of_weight, device=slopes.device)]
        return torch.where(is_logistic, slopes.asinh(), slopes)
