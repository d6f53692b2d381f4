"""What a method describes, and the one loop that runs any method over genes and traits."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rvflow.association.mask_disclosure import GeneCarriers, Tested, with_likes_marked
from rvflow.association.outcomes import COUNTS, EXPLAINED, NO_CARRIER, Outcome, as_table
from rvflow.formats.columns import POLYPHEN, SIFT
from rvflow.formats.formulas import names_in
from rvflow.phenotypes.cohort import Cohort
from rvflow.runtime.errors import listing
from rvflow.stats.association import Association
from rvflow.stats.design import Design, tally, weighted_sum, with_missing_apart
from rvflow.stats.null import NullModel
from rvflow.stats.rlrt import Rlrt
from rvflow.units.genes import Gene, GeneSource
from rvflow.units.masks import holds


class UntestableError(Exception):
    """Raised by a method that cannot test a mask for a trait. Its text becomes the note."""


@dataclass(frozen=True)
class Mask:
    """Some variants of a gene, with all that a method can work out before it sees a trait.

    `genotypes` is people x variants, and `weights` has an entry for each variant.
    """

    name: str
    genotypes: Design
    weights: np.ndarray


class Carriers:
    """A mask's genotypes, with each variant's allele count and frequency among one trait's people."""

    def __init__(self, genotypes: Design, null: NullModel) -> None:
        self.genotypes, self.null = genotypes, null
        self.allele_count, n_missing, self.n_carriers = tally(genotypes, null)
        self.frequency = self.allele_count / (2 * np.maximum(null.n - n_missing, 1))
        self.n_variants = int(np.count_nonzero(self.allele_count))

    def require_eaf(self, least: float) -> None:
        """Raise UntestableError if the summed frequency times the people, or cases, is too low."""
        # Rounding must not lose a gene at the limit.
        if self.frequency.sum() * (self.null.n_cases or self.null.n) < least * (1 - 1e-9):
            raise UntestableError(f"EAF below {least:g}")


class Test(NamedTuple):
    """One result that a method reports for a mask and trait."""

    name: str
    result: Association | Rlrt | None  # None if the covariates explain who carries
    role: str = COUNTS
    carriers: Carriers | None = None  # if they are not the mask's
    column: Design | None = None  # what was tested, if it is a single column


class Method(ABC):
    """A method's masks and tests: the class `Description` of its module in `methods/`.

    Its settings, cost and text are declared in the module of the same name in `config/methods/`.
    """

    rules: dict[str, str]  # by mask: a formula that holds for every variant that it may take

    def __init__(self, source: GeneSource, settings: Any) -> None:
        self.source, self.settings = source, settings
        self.name = type(self).__module__.rpartition(".")[2]
        self.notes: list[str] = []

    def supported(self, rules: Mapping[str, str]) -> dict[str, str]:
        """Return the masks whose annotations all exist, and add a note on each other one."""
        lacking = {
            mask: [name for name in names_in(rule) if name not in self.source.available]
            for mask, rule in rules.items()
        }
        for mask, names in lacking.items():
            if names:
                from_vep = SIFT in names or POLYPHEN in names
                self.notes.append(
                    f"{self.name} leaves out its mask {mask}, as no annotation is named "
                    f"{listing(names, 2)}."
                    + " SIFT and PolyPhen come from `annotations.vep` with a cache."
                    * from_vep
                )
        return {mask: rule for mask, rule in rules.items() if not lacking[mask]}

    @cached_property
    def columns(self) -> list[str]:
        """The annotations that `masks` reads."""
        return list(
            dict.fromkeys(["MAF", *names_in(*self.rules.values()), *self.further_columns()])
        )

    def further_columns(self) -> list[str]:
        """Return the annotations that `masks` reads besides those in `rules`."""
        return []

    def wants(self, rows: pd.DataFrame) -> np.ndarray:
        """Tell for each row of annotations whether any mask may take its variant."""
        return np.any([np.zeros(len(rows)), *(holds(r, rows) for r in self.rules.values())], axis=0)

    @abstractmethod
    def masks(self, gene: Gene) -> Iterator[Mask]:
        """Yield the gene's masks that have variants. This runs once for all traits."""

    @abstractmethod
    def tests(self, mask: Any, carriers: Carriers) -> Iterator[Test]:
        """Yield the tests of one mask for one trait, or raise UntestableError."""

    def finish(self, outcomes: pd.DataFrame) -> pd.DataFrame:
        """Finish the p-values that depend on a null distribution pooled over all genes."""
        return outcomes

    @staticmethod
    def finish_blocks(
        blocks: Sequence[Path], outputs: Sequence[Path], settings: Any, n_workers: int = 1
    ) -> None:
        """Do as `finish` for a file of each gene block, in a method that declares `pools_genes`."""
        raise NotImplementedError


def find_method(name: str, settings: Mapping[str, Any]) -> tuple[type[Method], Any]:
    """Return the class with a method's masks and tests, and these settings as its dataclass."""
    # Imported by name, so that a change to one method, or to any text, reruns no other's tests.
    description = importlib.import_module(f"rvflow.association.methods.{name}").Description
    declaration = importlib.import_module(f"rvflow.config.methods.{name}").Method
    return description, declaration.settings(**settings)


def load_method(name: str, source: GeneSource, settings: Mapping[str, Any]) -> Method:
    """Return the method of this name, ready to test the genes of `source`."""
    description, checked = find_method(name, settings)
    return description(source, checked)


def run_method(
    method: Method, genes: pd.DataFrame, nulls: Mapping[str, NullModel]
) -> Iterator[Outcome]:
    """Test each gene for each trait, and yield the outcomes by gene, then mask, then trait."""
    for gene in method.source.read(genes, method.columns, method.wants):
        by_trait = [
            [[test.outcome for test in tests] for tests in masks]
            for _, masks in tests_by_trait(method, gene, nulls)
        ]
        for of_mask in zip(*by_trait, strict=True):
            yield from chain.from_iterable(of_mask)


def tests_by_trait(
    method: Method, gene: Gene, nulls: Mapping[str, NullModel]
) -> Iterator[tuple[str, list[list[Tested]]]]:
    """Test one gene, and yield each trait with its tests by mask."""
    masks = [replace(m, genotypes=with_missing_apart(m.genotypes)) for m in method.masks(gene)]
    carriers = GeneCarriers(gene.genotypes)
    for trait, null in nulls.items():
        label = Outcome(trait, gene.gene_id, method.name, "", "")
        tested = [_test_mask(label._replace(mask=m.name), method, m, null) for m in masks]
        yield trait, with_likes_marked(tested, carriers, null.analysed)


def method_table(method: Method, genes: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
    """Return the outcomes of these genes, each tested under the null models of its contig."""
    tables = (as_table(run_method(method, *group)) for group in cohort.by_contig(genes))
    return pd.concat(tables, ignore_index=True)


def mask_outcomes(label: Outcome, method: Method, mask: Mask, null: NullModel) -> Iterator[Outcome]:
    """Test one mask for one trait."""
    return (test.outcome for test in _test_mask(label, method, mask, null))


def _test_mask(label: Outcome, method: Method, mask: Mask, null: NullModel) -> list[Tested]:
    carriers, tested = Carriers(mask.genotypes, null), []
    if carriers.n_carriers == 0:
        return [Tested(label._replace(note=NO_CARRIER))]
    try:
        for name, result, role, others, column in method.tests(mask, carriers):
            people = others or carriers
            if result is None:
                tested.append(Tested(label._replace(test=name, note=EXPLAINED, role=role)))
            else:
                sizes = null.n, people.n_variants, people.n_carriers
                outcome = Outcome(*label[:4], name, *sizes, role=role, **result._asdict())
                tested.append(Tested(outcome, column))
    except UntestableError as reason:
        tested.append(Tested(label._replace(note=str(reason))))
    if tested and tested[0].outcome.n and not any(test.column for test in tested):
        # Kernel tests have no one column. The allele count stands for the people behind them.
        counts = weighted_sum(mask.genotypes, np.ones(mask.genotypes.n_columns))
        tested[0] = tested[0]._replace(column=counts)
    return tested
