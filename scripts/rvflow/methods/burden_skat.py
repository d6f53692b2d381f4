"""Burden and SKAT tests of pLoF and of missense variants."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from rvflow.columns import MISSENSE, PLOF
from rvflow.methods.genes import GeneSource
from rvflow.methods.outcomes import EXPLAINED, NO_CARRIER, Outcome
from rvflow.settings import BurdenSkatSettings
from rvflow.stats.association import column_test, kernel_test
from rvflow.stats.design import Design, Tally, regroup, select, tally, weighted_sum
from rvflow.stats.null import NullModel

METHOD = "burden_skat"
MASKS = {"plof": PLOF, "missense": MISSENSE}


def beta_weights(frequency: np.ndarray) -> np.ndarray:
    """The Beta(1, 25) density at the minor allele frequency."""
    return 25 * np.maximum(frequency, 1 - frequency) ** 24


def frequencies(counts: Tally, n: int) -> np.ndarray:
    return counts.allele_count / (2 * np.maximum(n - counts.n_missing, 1))


def burden_design(genotypes: Design, frequency: np.ndarray) -> Design:
    return weighted_sum(genotypes, beta_weights(frequency) * (frequency > 0), 2 * frequency)


def skat_design(genotypes: Design, counts: Tally, null: NullModel, collapse_mac: int) -> Design:
    """A weighted column per variant, but one for all the rarest: a person's largest count.

    That column is weighted by its own frequency, and a missing call adds nothing to it.
    """
    frequency = frequencies(counts, null.n)
    alone = counts.allele_count > collapse_mac
    merged = ~alone & (counts.allele_count > 0)
    weights = beta_weights(frequency)
    if merged.any():
        ones, zeros = np.ones(len(merged)), np.zeros(len(merged))
        column = regroup(genotypes, np.where(merged, 0, -1), ones, zeros, use_max=True)
        weights[merged] = beta_weights(frequencies(tally(column, null.analysed), null.n))
    targets = np.where(alone, np.cumsum(alone) - 1, np.where(merged, alone.sum(), -1))
    return regroup(genotypes, targets, weights, 2 * frequency * alone, use_max=True)


def mask_outcomes(
    label: Outcome, genotypes: Design, null: NullModel, settings: BurdenSkatSettings
) -> Iterator[Outcome]:
    counts = tally(genotypes, null.analysed)
    frequency = frequencies(counts, null.n)
    expected = frequency.sum() * (null.n_cases or null.n)
    if counts.n_carriers == 0:
        yield label._replace(note=NO_CARRIER)
    elif expected < settings.min_eaf * (1 - 1e-9):  # rounding must not lose a gene at the limit
        yield label._replace(note=f"EAF below {settings.min_eaf:g}")
    else:
        sizes = null.n, int(np.count_nonzero(frequency)), counts.n_carriers
        results = {
            "burden": column_test(null, burden_design(genotypes, frequency)),
            "skat": kernel_test(null, skat_design(genotypes, counts, null, settings.collapse_mac)),
        }
        for test, result in results.items():
            yield (
                Outcome(*label[:4], test, *sizes, *result)
                if result
                else label._replace(note=EXPLAINED)
            )


def burden_skat_outcomes(
    source: GeneSource,
    genes: pd.DataFrame,
    nulls: dict[str, NullModel],
    settings: BurdenSkatSettings,
) -> Iterator[Outcome]:
    columns = list(MASKS.values())
    for gene in source.read(genes, columns, any_of=columns):
        for mask, chosen in zip(MASKS, gene.annotations.T > 0, strict=True):
            if chosen.any():
                genotypes = select(gene.genotypes, chosen)
                for trait, null in nulls.items():
                    label = Outcome(trait, gene.gene_id, METHOD, mask, "")
                    yield from mask_outcomes(label, genotypes, null, settings)
