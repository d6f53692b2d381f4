"""Covariates, and traits with planted gene effects."""

import numpy as np
import pandas as pd
from scipy import sparse

from rvflow.runtime.errors import InputError
from rvflow.simulate.scenario import Scenario

COVARIATE_SD = 0.5  # of the covariates' joint effect, in SDs of the noise
TWO_WAY_FACTOR = 3
ANCESTRY_GAP = 20  # on PC1, in SDs within an ancestry


class Traits:
    """Plants the gene effects that `truth` lists, and gathers each trait's genetic part."""

    def __init__(
        self, rng: np.random.Generator, scenario: Scenario, gene_ids: list[str], samples: list[str]
    ) -> None:
        if scenario.causal_genes > len(gene_ids):
            raise InputError(
                f"--causal-genes must be at most {len(gene_ids)}, the number of genes that can have an effect."
            )
        self._rng, self._scenario, self._samples = rng, scenario, samples
        self._case_fractions = {
            f"disease{n}": fraction for n, fraction in enumerate(scenario.case_shares, 1)
        }
        self.names = [f"trait{n + 1}" for n in range(scenario.quantitative_traits)]
        self.names += self._case_fractions
        n = scenario.causal_genes
        planted = [
            pd.DataFrame(
                {
                    "trait": trait,
                    "gene_id": np.sort(rng.choice(gene_ids, n, replace=False)),
                    "effect": rng.choice([-1, 1], n)
                    * scenario.effect
                    * rng.lognormal(0, scenario.effect_spread, n),
                }
            )
            for trait in self.names
        ]
        self.truth = pd.concat(planted, ignore_index=True)
        # Two-way genes have a separate stream, so that they change no other draw.
        self._sign_rng = np.random.default_rng([scenario.seed, 1])
        is_two_way = self._sign_rng.permutation(len(self.truth)) < scenario.two_way_share * len(
            self.truth
        )
        self.truth["effect"] *= np.where(is_two_way, TWO_WAY_FACTOR, 1)
        self.truth["two_way"] = is_two_way
        self._effects = dict(iter(self.truth.groupby("gene_id")))
        self._genetic = {trait: np.zeros(len(samples)) for trait in self.names}

    def add_gene(self, gene_id: str, calls: sparse.csr_array, impairment: np.ndarray) -> None:
        """Add a gene's planted effects to its carriers' traits. `calls` is variants x people.

        A person's impairment is that of their worst variant. In a two-way gene, each variant gets a
        random sign and they add up.
        """
        if gene_id in self._effects:
            worst = np.zeros(len(self._samples))
            np.maximum.at(worst, calls.indices, np.repeat(impairment, np.diff(calls.indptr)))
            signed = calls.T @ (impairment * self._sign_rng.choice([-1, 1], len(impairment)))
            for planted in self._effects[gene_id].itertuples():
                self._genetic[planted.trait] += planted.effect * (
                    signed if planted.two_way else worst
                )

    def tables(
        self, ancestry: np.ndarray, polygenic: np.ndarray | None
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Draw the table of traits and that of covariates, each with a row for each person.

        `polygenic` is traits x people, or None without common SNPs.
        """
        rng, n = self._rng, len(self._samples)
        covariates = pd.DataFrame({"age": rng.integers(40, 70, n), "sex": rng.integers(0, 2, n)})
        for number in range(1, self._scenario.covariates - 1):
            gap = ANCESTRY_GAP * ancestry * (number == 1)
            covariates[f"PC{number}"] = (rng.normal(size=n) + gap).round(4)
        standard = ((covariates - covariates.mean()) / covariates.std()).to_numpy()
        traits = {}
        for number, (trait, genetic) in enumerate(self._genetic.items()):
            slopes = rng.normal(size=standard.shape[1])
            explained = standard @ slopes * COVARIATE_SD / np.linalg.norm(slopes)
            noise, fraction = rng.normal(size=n), self._scenario.polygenic
            if polygenic is not None:
                noise = np.sqrt(1 - fraction) * noise + np.sqrt(fraction) * polygenic[number]
            values = genetic + explained + noise
            if trait in self._case_fractions:
                values = (values > np.quantile(values, 1 - self._case_fractions[trait])).astype(
                    float
                )
            lacking = rng.random(n) < self._scenario.missing_share
            traits[trait] = np.where(lacking, np.nan, values.round(5))
        covariates.insert(0, "sample", self._samples)
        return pd.DataFrame({"sample": self._samples, **traits}), covariates
