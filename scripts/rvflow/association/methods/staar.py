"""STAAR-O: burden tests, SKAT and ACAT-V under each annotation's weights, combined."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rvflow.association.engine import Carriers, Mask, Method, Test
from rvflow.association.methods.burden_skat import acatv
from rvflow.association.outcomes import PART
from rvflow.association.quantiles import annotations_to_rank, as_ranked, load_quantiles
from rvflow.config.methods.staar import StaarSettings
from rvflow.formats.columns import MISSENSE, POLYPHEN, SIFT, consequence
from rvflow.stats.association import SetTests, column_test, found
from rvflow.stats.cauchy import cauchy_log_p
from rvflow.stats.design import select, weighted_columns, weighted_sum
from rvflow.units.genes import Gene, GeneSource
from rvflow.units.masks import beta_weights, holds

PLOF_TERMS = ["stop_gained", "stop_lost", "splice_acceptor_variant", "splice_donor_variant"]
PLOF = " or ".join(map(consequence, PLOF_TERMS))
# The scores at which VEP says "deleterious" and "probably damaging".
DISRUPTIVE = f"{MISSENSE} and {SIFT} < 0.05 and {POLYPHEN} > 0.908"
GROUPS = {
    "plof": PLOF,
    "missense": MISSENSE,
    "disruptive_missense": DISRUPTIVE,
    "plof_disruptive_missense": f"{PLOF} or {DISRUPTIVE}",
    "synonymous": consequence("synonymous_variant"),
}
SHAPES = {"1_25": (1, 25), "1_1": (1, 1)}


@dataclass(frozen=True)
class AnnotatedMask(Mask):
    """A mask whose `weights` are distinct weightings x variants. The first row is all ones."""

    row_of_annotation: np.ndarray  # for no annotation, and then for each


class Description(Method):
    """The paper's five masks, or the user's, with STAAR-O and the tests that it combines."""

    settings: StaarSettings

    def __init__(self, source: GeneSource, settings: StaarSettings) -> None:
        super().__init__(source, settings)
        self.rules = settings.masks or self.supported(GROUPS)
        self.annotations = annotations_to_rank(settings.annotations, source.available)

    def further_columns(self) -> list[str]:
        return self.annotations

    @cached_property
    def _quantiles(self) -> dict[str, np.ndarray]:
        assert self.source.quantiles is not None
        return load_quantiles(self.source.quantiles)

    def _percentiles(self, name: str, values: np.ndarray) -> np.ndarray:
        """Return each value's percentile, 1 - 10^(-PHRED / 10), or a half if it is unknown."""
        if _is_phred(name):
            percentiles = -np.expm1(np.maximum(values, 0) * -np.log(10) / 10)
        else:
            quantiles, keys = self._quantiles[name], as_ranked(name, values)
            places = quantiles.searchsorted(keys, "left") + quantiles.searchsorted(keys, "right")
            percentiles = (places + 1) / (2 * len(quantiles) + 2)
            percentiles = 1 - percentiles if name in self.settings.low_is_damaging else percentiles
        return np.where(np.isnan(values), 0.5, percentiles)

    def masks(self, gene: Gene) -> Iterator[Mask]:
        percentiles = [self._percentiles(name, gene.columns[name]) for name in self.annotations]
        weights = np.array([np.ones(gene.genotypes.n_columns), *percentiles])
        for name, rule in self.rules.items():
            if (chosen := holds(rule, gene.columns)).any():
                mask_weights = weights[:, chosen]
                # An annotation that is constant within the mask repeats the unweighted tests.
                differs = (mask_weights != mask_weights[:, :1]).any(axis=1) | (
                    mask_weights[:, 0] == 0
                )
                rows = np.cumsum(differs) * differs
                differs[0] = True
                yield AnnotatedMask(
                    name, select(gene.genotypes, chosen), mask_weights[differs], rows
                )

    def tests(self, mask: AnnotatedMask, carriers: Carriers) -> Iterator[Test]:
        carriers.require_eaf(self.settings.min_eaf)
        null, present = carriers.null, 1.0 * (carriers.frequency > 0)
        # As in STAAR, a missing call is a reference call.
        genotypes = weighted_columns(carriers.genotypes, present, np.zeros(len(present)))
        tests = SetTests(null, genotypes)
        by_maf = np.array([[beta_weights(carriers.frequency, s)] for s in SHAPES.values()])
        linear = (by_maf * mask.weights).reshape(-1, len(present))
        roots = (by_maf * np.sqrt(mask.weights)).reshape(-1, len(present))
        by_test = tests.kernel(roots), tests.burden(linear), acatv(tests, carriers, linear, roots)
        names = [f"{test}_{shape}" for test in ("skat", "burden", "acatv") for shape in SHAPES]
        log_p = np.reshape(by_test, (len(names), -1))[:, mask.row_of_annotation]
        yield Test("staar_o", found(cauchy_log_p(log_p.ravel())))
        yield Test("acat_o", found(cauchy_log_p(log_p[:, 0].copy())), PART)
        burdens = {
            f"burden_{shape}": weighted_sum(genotypes, weights)
            for shape, [weights] in zip(SHAPES, by_maf, strict=True)
        }
        for name, by_annotation in zip(names, np.ascontiguousarray(log_p), strict=True):
            column = burdens.get(name)
            result = column_test(null, column) if column else found(by_annotation[0])
            yield Test(name, result, PART, column=column)
            if self.settings.every_part:
                for annotation, part in zip(self.annotations, by_annotation[1:], strict=True):
                    yield Test(f"{name}_{annotation}", found(part), PART)
            yield Test(f"{name}_all", found(cauchy_log_p(by_annotation)), PART)


def _is_phred(name: str) -> bool:
    return "phred" in name.casefold()
