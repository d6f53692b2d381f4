"""Burden tests, SKAT and their combinations, for the masks and weights of the config."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rvflow.association.engine import Carriers, Mask, Method, Test
from rvflow.config.methods.burden_skat import BurdenSkatSettings
from rvflow.formats.formulas import names_in
from rvflow.stats.association import (
    Association,
    SetTests,
    column_test,
    found,
    kernel_test,
    skato_test,
)
from rvflow.stats.cauchy import cauchy_log_p
from rvflow.stats.design import (
    Design,
    regroup,
    select,
    weighted_columns,
    weighted_max,
    weighted_sum,
)
from rvflow.units.genes import Gene, GeneSource
from rvflow.units.masks import beta_weights, evaluate, holds, with_unknown_as_mean

Shape = tuple[float, float]
FLAT: Shape = 1, 1
ACATV_BURDEN_MAC = 10


class Description(Method):
    """A mask for each formula and MAF limit of the settings, and the tests that they list."""

    settings: BurdenSkatSettings

    def __init__(self, source: GeneSource, settings: BurdenSkatSettings) -> None:
        if settings.max_mafs:
            widest = replace(source.variant_filter, max_maf=max(settings.max_mafs))
            source = replace(source, variant_filter=widest)
        super().__init__(source, settings)
        self.rules = settings.masks

    def further_columns(self) -> list[str]:
        return names_in(*self.settings.weights.values())

    def masks(self, gene: Gene) -> Iterator[Mask]:
        cuts = {f"_maf{maf:g}": maf for maf in self.settings.max_mafs} or {"": np.inf}
        for name, rule in self.rules.items():
            weights = evaluate(self.settings.weights.get(name, "1"), gene.columns)
            qualifies = holds(rule, gene.columns) & (weights != 0)
            for suffix, max_maf in cuts.items():
                if (chosen := qualifies & (gene.columns["MAF"] < max_maf)).any():
                    known_weights = with_unknown_as_mean(weights[chosen])
                    yield Mask(name + suffix, select(gene.genotypes, chosen), known_weights)

    def tests(self, mask: Mask, carriers: Carriers) -> Iterator[Test]:
        carriers.require_eaf(self.settings.min_eaf)
        for name in self.settings.tests:
            if name in ("burden", "burden_max"):
                column = _burden(name, mask, carriers, self.settings.beta)
                yield Test(name, column_test(carriers.null, column), column=column)
            else:
                yield Test(name, self._test(name, mask, carriers, self.settings.beta))

    def _test(self, name: str, mask: Mask, carriers: Carriers, shape: Shape) -> Association | None:
        null, genotypes, frequency = carriers.null, carriers.genotypes, carriers.frequency
        if name in ("skat", "skato"):
            design = skat_design(carriers, mask.weights, shape, self.settings.collapse_mac)
            return (kernel_test if name == "skat" else skato_test)(null, design)
        if name == "acato":
            parts = [
                self._test(part, mask, carriers, weighting)
                for part in ("burden", "skat", "acatv")
                for weighting in (shape, FLAT)
            ]
            return found(cauchy_log_p(np.array([part.log_p for part in parts if part])))
        if name == "acatv":
            weights = mask.weights * beta_weights(frequency, shape)
            imputed = weighted_columns(genotypes, np.ones(len(weights)), 2 * frequency)
            return found(acatv(SetTests(null, imputed), carriers, weights[None], weights[None])[0])
        return column_test(null, _burden(name, mask, carriers, shape))


def _burden(name: str, mask: Mask, carriers: Carriers, shape: Shape) -> Design:
    weights = mask.weights * beta_weights(carriers.frequency, shape)
    if name == "burden_max":
        return weighted_max(carriers.genotypes, weights)
    return weighted_sum(carriers.genotypes, weights, 2 * carriers.frequency)


def acatv(
    tests: SetTests, carriers: Carriers, burden_weights: np.ndarray, kernel_weights: np.ndarray
) -> np.ndarray:
    """Return ACAT-V's log p-value under each weighting. Both weights are weightings x variants.

    A variant counts in the combination as much as it does in SKAT's statistic. The rarest variants
    enter together, as one burden.
    """
    frequency = carriers.frequency
    is_rare = np.rint(2 * carriers.null.n * frequency) <= ACATV_BURDEN_MAC
    variant_weights = kernel_weights**2 * frequency * (1 - frequency)
    return tests.acatv(burden_weights, variant_weights, is_rare & (frequency > 0))


def skat_design(carriers: Carriers, weights: np.ndarray, shape: Shape, collapse_mac: int) -> Design:
    """Return SKAT's design: a weighted column for each variant, but one for all the rarest.

    That column holds each person's largest allele count among the variants with a minor allele
    count of up to `collapse_mac`. It is weighted by its own frequency, and a missing call adds
    nothing to it.
    """
    genotypes, frequency = carriers.genotypes, carriers.frequency
    alone = carriers.allele_count > collapse_mac
    merged = ~alone & (frequency > 0)
    column_frequency = frequency.copy()
    if merged.any():
        column = weighted_max(genotypes, 1.0 * merged)
        column_frequency[merged] = Carriers(column, carriers.null).frequency
    targets = np.where(alone, np.cumsum(alone) - 1, np.where(merged, alone.sum(), -1))
    weights = weights * beta_weights(column_frequency, shape)
    return regroup(genotypes, targets, weights, 2 * frequency * alone, use_max=True)
