"""The functionally informed tests of Monti et al.: score tests, followed up by the RLRT."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import lapack

from rvflow.association.engine import Carriers, Mask, Method, Test, UntestableError
from rvflow.association.outcomes import FOLLOW_UP, PART
from rvflow.association.slrt import finish_blocks, finish_slrt
from rvflow.config.methods.monti import MontiSettings
from rvflow.formats.columns import (
    DEEPRIPE,
    MISSENSE,
    PLOF,
    POLYPHEN,
    PROTEIN_POSITION,
    SIFT,
    SPLICEAI,
)
from rvflow.stats.association import Association, column_test, kernel_test
from rvflow.stats.design import (
    Design,
    as_carriers,
    as_matrix,
    from_rows,
    regroup,
    select,
    weighted_columns,
    weighted_max,
    with_every_row,
)
from rvflow.stats.rlrt import rlrt
from rvflow.units.genes import Gene, GeneSource
from rvflow.units.masks import evaluate, holds

# max and min pass over an unknown score, so this is the mean of those that are known.
IMPACT = f"(max(1 - {SIFT}, {POLYPHEN}) + min(1 - {SIFT}, {POLYPHEN})) / 2"
HALF_SIMILAR_AT = 50  # bases
NEGLIGIBLE_SIMILARITY = 1e-14


@dataclass(frozen=True)
class FunctionalMask(Mask):
    """A mask with the kernel K = G W S W G'.

    G is people x variants, W holds the square roots of `weights`, and S is the variants'
    similarity.
    """

    groups: np.ndarray | None = None  # S joins the variants of a group; -1 marks the pLoF column
    root: sparse.csr_array | None = None  # or else S = root root'
    follow_up: "FunctionalMask | None" = None  # with pLoF variants added, or for RBPs removed


class Description(Method):
    """The pLoF, missense, splice and RNA-binding masks, in a collapsed and a kernel form."""

    settings: MontiSettings

    def __init__(self, source: GeneSource, settings: MontiSettings) -> None:
        super().__init__(source, settings)
        self._tracks = list(settings.rbp_annotations or DEEPRIPE)
        self._binding = "max(0, " + ", ".join(f"abs({name!r})" for name in self._tracks) + ")"
        rules = {
            "plof": PLOF,
            "missense": f"{MISSENSE} and {IMPACT} > 0",
            "splice": f"{SPLICEAI} >= {settings.min_splice_score}",
            "rbp": f"{self._binding} >= {settings.min_rbp_effect}",
        }
        self.rules = {m: rules[m] for m in settings.masks or ()} or self.supported(rules)
        self._has_positions = PROTEIN_POSITION in source.available
        if "missense" in self.rules and not self._has_positions:
            self.notes.append(
                f"monti does not join missense variants by amino acid, as no annotation is named "
                f"{PROTEIN_POSITION}."
            )

    def further_columns(self) -> list[str]:
        return [PLOF, "pos", *[PROTEIN_POSITION] * self._has_positions]

    def wants(self, rows: pd.DataFrame) -> np.ndarray:
        return super().wants(rows) | holds(PLOF, rows)

    def masks(self, gene: Gene) -> Iterator[Mask]:
        columns, is_plof = gene.columns, holds(PLOF, gene.columns)
        for name, rule in self.rules.items():
            chosen = holds(rule, columns)
            if name == "missense":
                impact, groups = evaluate(IMPACT, columns), amino_acid_groups(gene)
                damaging = chosen & holds(f"{IMPACT} >= {self.settings.min_impact}", columns)
                chosen &= np.isin(groups, groups[damaging])
            if not chosen.any():
                continue
            if name == "plof":
                yield Mask(name, select(gene.genotypes, chosen), np.ones(chosen.sum()))
            elif name == "rbp":
                mask = self._rbp_mask(gene, chosen)
                has_plof = (chosen & is_plof).any()
                yield (
                    replace(mask, follow_up=self._rbp_mask(gene, chosen & ~is_plof))
                    if has_plof
                    else mask
                )
            elif name == "missense":
                yield _grouped_mask(name, gene, chosen, is_plof, impact, groups)
            else:
                yield _grouped_mask(
                    name, gene, chosen, is_plof, columns[SPLICEAI], np.arange(len(chosen))
                )

    def _rbp_mask(self, gene: Gene, chosen: np.ndarray) -> FunctionalMask:
        effects = np.nan_to_num([gene.columns[name][chosen] for name in self._tracks]).T
        effects[gene.ref_is_minor[chosen]] *= -1  # they are of ALT, and the minor allele is counted
        directions = effects / np.linalg.norm(effects, axis=1, keepdims=True)
        distances = np.subtract.outer(*[gene.columns["pos"][chosen]] * 2) / HALF_SIMILAR_AT
        root = _square_root(directions @ directions.T * 0.5 ** (distances**2))
        weights = evaluate(self._binding, gene.columns)[chosen]
        return FunctionalMask("rbp", select(gene.genotypes, chosen), weights, root=root)

    def tests(self, mask: FunctionalMask, carriers: Carriers) -> Iterator[Test]:
        """Yield a mask's score tests and any follow-up, from which `finish` makes its p-values."""
        carriers.require_eaf(self.settings.min_eaf)
        null = carriers.null
        if mask.name == "plof":
            column = self.collapsed(mask, carriers)
            yield Test("collapse", column_test(null, column), column=column)
            return
        forms: dict[str, Callable[[FunctionalMask, Carriers], Design]] = {"kernel": kernel_design}
        if mask.name != "rbp":
            forms = {"collapse": self.collapsed, **forms}
        designs = {form: build(mask, carriers) for form, build in forms.items()}
        scores = {form: _score_test(form, carriers, design) for form, design in designs.items()}
        for form, result in scores.items():
            yield Test(f"{form}_score", result, PART, column=_column(form, designs[form]))
        threshold = self.settings.threshold
        if not any(result.log_p <= math.log(threshold) for result in scores.values() if result):
            return
        # The RLRT rests on normal residuals, so other traits keep their corrected score tests.
        by_rlrt = self.settings.rlrt and not null.binary and null.is_normal

        def follow_up(form: str, label: str, people: Carriers, design: Design) -> Test:
            if by_rlrt and (ratio := rlrt(null, design)):
                return Test(f"{label}_rlrt", ratio, FOLLOW_UP, people, _column(form, design))
            result = _score_test(form, people, design)
            return Test(f"{label}_score", result, FOLLOW_UP, people, _column(form, design))

        for form, design in designs.items():
            if by_rlrt and (ratio := rlrt(null, design)):
                yield Test(f"{form}_rlrt", ratio, FOLLOW_UP)
        if mask.follow_up is None:
            return
        other = Carriers(mask.follow_up.genotypes, null)
        if mask.name == "rbp":
            if other.n_variants == 0:
                raise UntestableError("only pLoF variants change binding")
            if other.n_variants < carriers.n_variants:
                design = kernel_design(mask.follow_up, other)
                yield follow_up("kernel", "kernel_no_plof", other, design)
        elif 0 < other.allele_count @ (mask.follow_up.groups == -1) < other.allele_count.sum():
            for form, build in forms.items():
                yield follow_up(form, f"{form}_plof", other, build(mask.follow_up, other))

    def collapsed(self, mask: Mask, carriers: Carriers) -> Design:
        """Return one column with the largest weight among each person's variants."""
        weights = np.sqrt(mask.weights) if self.settings.collapse_by_root else mask.weights
        return weighted_max(as_carriers(carriers.genotypes), weights)

    def finish(self, outcomes: pd.DataFrame) -> pd.DataFrame:
        return finish_slrt(outcomes, self.settings)

    finish_blocks = staticmethod(finish_blocks)


def amino_acid_groups(gene: Gene) -> np.ndarray:
    """Return a number for each variant, which is the same for those of one amino acid.

    A variant with no known position gets a number of its own.
    """
    n = gene.genotypes.n_columns
    positions = gene.columns.get(PROTEIN_POSITION, np.full(n, np.nan))
    return np.unique(positions, return_inverse=True, equal_nan=False)[1]


def _grouped_mask(
    name: str,
    gene: Gene,
    chosen: np.ndarray,
    is_plof: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray,
) -> FunctionalMask:
    def mask_of(members: np.ndarray, as_plof: np.ndarray) -> FunctionalMask:
        numbers = np.full(members.sum(), -1)
        numbers[~as_plof[members]] = np.unique(groups[members & ~as_plof], return_inverse=True)[1]
        genotypes = select(gene.genotypes, members)
        return FunctionalMask(name, genotypes, np.where(as_plof, 1, weights)[members], numbers)

    mask = mask_of(chosen, np.zeros_like(chosen))
    return replace(mask, follow_up=mask_of(chosen | is_plof, is_plof)) if is_plof.any() else mask


def kernel_design(mask: FunctionalMask, carriers: Carriers) -> Design:
    """Return the design G W S^1/2, in which a missing call has its variant's mean."""
    genotypes, roots, fill = carriers.genotypes, np.sqrt(mask.weights), 2 * carriers.frequency
    if mask.groups is None:
        weighted = with_every_row(weighted_columns(genotypes, roots, fill))
        return from_rows(weighted.samples, as_matrix(weighted) @ mask.root)
    is_plof = mask.groups == -1
    if not is_plof.any():
        return regroup(genotypes, mask.groups, roots, fill)
    # A pLoF carrier has a 1 in a column of its own, however many such alleles they carry.
    joint = regroup(genotypes, mask.groups + 1, roots, fill * ~is_plof)
    return joint._replace(values=np.where(joint.columns == 0, 1.0, joint.values))


def _score_test(form: str, carriers: Carriers, design: Design) -> Association | None:
    return (column_test if form == "collapse" else kernel_test)(carriers.null, design)


def _column(form: str, design: Design) -> Design | None:
    return design if form == "collapse" else None


def _square_root(similarity: np.ndarray) -> sparse.csr_array:
    """Return Cholesky's factor with pivots, which exists for a singular matrix too."""
    if not len(similarity):
        return sparse.csr_array((0, 0))
    factor, pivots, rank, _ = lapack.dpstrf(similarity, lower=1)
    root = np.tril(factor)[np.argsort(pivots), :rank]
    return sparse.csr_array(root * (np.abs(root) > NEGLIGIBLE_SIMILARITY))
