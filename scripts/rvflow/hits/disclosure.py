"""Deciding which rows about a hit can be shared beside its gene's tests, and one another."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from rvflow.association.disclosure import FEWEST_SHARED, Disclosure, as_columns, n_people
from rvflow.association.engine import Method, load_method, tests_by_trait
from rvflow.association.mask_disclosure import can_be_shared
from rvflow.association.score_tests import (
    ANY_SCORE_METHOD,
    driver_candidates,
    scores_of_genes,
    variant_design,
)
from rvflow.config.methods import REGENIE_SETS
from rvflow.formats.columns import PAIR, PROTEIN_POSITION, STORE_ROW
from rvflow.hits.carrier_groups import enough_cases, group_members, group_of_variant
from rvflow.hits.follow_up import amino_acids, read_hit_genes
from rvflow.phenotypes.cohort import Cohort, Nulls
from rvflow.stats.design import Design, as_matrix, single_column
from rvflow.stats.null import NullModel
from rvflow.store.annotations import load_annotations
from rvflow.store.scores import GeneScores
from rvflow.units.genes import Gene, GeneSource

# The kinds of rows, with what names one within its hit. An earlier kind has the first claim.
LABELS = {
    "groups": "group",
    "variants": STORE_ROW,
    "positions": PROTEIN_POSITION,
    "drivers": "number",
}
REGENIES_BURDEN = {"tests": ("burden_max",), "beta": (1, 1), "weights": {}}
Labelled = tuple[np.ndarray, sparse.csc_array]  # rows' labels, and samples x rows of weights


@dataclass(frozen=True)
class SharedTests:
    """The methods and scores behind a set's gene-level results, which are always shared."""

    methods: Sequence[Method]
    scores: Mapping[str, GeneScores]  # by gene

    @classmethod
    def load(
        cls,
        source: GeneSource,
        settings: Mapping[str, Any],
        score_files: Iterable[Path],
        genes: pd.DataFrame,
    ) -> Self:
        """Load the methods that `settings` names, and the scores of these genes."""
        methods = [
            load_method("burden_skat", source, given | REGENIES_BURDEN)
            if name == REGENIE_SETS
            else load_method(name, source, given)
            for name, given in settings.items()
        ]
        return cls(methods, scores_of_genes(score_files, genes))

    def columns(self, genes: pd.DataFrame, nulls: Nulls) -> dict[str, list[sparse.csc_array]]:
        """Return, by trait, the weights of the shared tests of these genes, as samples x tests."""
        designs = defaultdict[str, list[Design | None]](list)
        for method in self.methods:
            for gene in method.source.read(genes, method.columns, method.wants):
                for trait, masks in tests_by_trait(method, gene, nulls):
                    designs[trait] += [
                        t.column for tests in masks for t in tests if can_be_shared(t)
                    ]
        scored = [self.scores[name] for name in genes["gene_id"] if name in self.scores]
        return {
            trait: [
                sparse.csc_array((len(null.analysed), 0)),
                *(as_columns(design, null.analysed) for design in designs[trait] if design),
                *(
                    as_columns(single_column(gene.samples, gene.values), null.analysed)
                    for gene in scored
                    if null.analysed[gene.samples].sum() >= FEWEST_SHARED
                ),
            ]
            for trait, null in nulls.items()
        }


def clusters_of(source: GeneSource, genes: pd.DataFrame, hits: pd.DataFrame) -> pd.DataFrame:
    """Return the hits' genes and those that share a variant with one, numbered by `cluster`."""
    clusters, n_before = [genes[:0].assign(cluster=0)], 0
    for _, near in genes[genes["chrom"].isin(hits["chrom"])].groupby("chrom"):
        rows = load_annotations(source.annotations, near, [STORE_ROW])
        rows = rows[rows[STORE_ROW].isin(rows[STORE_ROW][rows["gene_id"].isin(hits["gene_id"])])]
        near = near[near["gene_id"].isin(rows["gene_id"])]
        places = pd.Index(near["gene_id"]).get_indexer(rows["gene_id"]), rows[STORE_ROW]
        if len(rows):
            has = sparse.csr_array((np.ones(len(rows)), places))
            n_clusters, numbers = connected_components(has @ has.T)
            clusters.append(near.assign(cluster=n_before + numbers))
            n_before += n_clusters
    return pd.concat(clusters)


def shareable_rows(
    source: GeneSource,
    hits: pd.DataFrame,
    clusters: pd.DataFrame,
    cohort: Cohort,
    tests: SharedTests,
    variant_scores: Mapping[str, pd.Series],
) -> dict[str, pd.DataFrame]:
    """Return, for each kind in LABELS, the trait, gene and label of the rows that can be shared.

    `clusters` is from `clusters_of`. Genes that overlap are judged together, as one could list what
    another withholds. `variant_scores` are by gene, and indexed by store row.
    """
    members = dict(iter(clusters.groupby("cluster")))
    values = dict(zip(cohort.traits, cohort.values, strict=True))

    def candidates(gene: Gene, found: pd.DataFrame, null: NullModel) -> dict[str, Labelled]:
        counts = as_columns(gene.genotypes, null.analysed)
        groups = group_of_variant(gene, variant_scores.get(gene.gene_id))
        names, in_group = group_members(counts, groups)
        if null.binary:
            n_cases = np.nan_to_num(values[found["trait"].iloc[0]]) @ in_group
            kept = enough_cases(n_cases, n_people(in_group))
            names, in_group = names[kept], in_group[:, kept]
        residues, of_variant, weights = amino_acids(gene)
        placed = np.flatnonzero(of_variant >= 0)
        entries = weights[placed], (placed, of_variant[placed])
        summing = sparse.csc_array(entries, shape=(len(weights), len(residues)))
        methods = found["method"][found["method"].isin(ANY_SCORE_METHOD)].tolist()
        return {
            "groups": (names, in_group),
            "variants": (gene.variants, counts),
            "positions": (residues, counts @ summing),
            "drivers": _without_each_driver(tests.scores.get(gene.gene_id), null, methods),
        }

    def rows_of(contig_hits: pd.DataFrame, nulls: Nulls) -> list[tuple[Any, ...]]:
        rows = []
        for cluster, near in contig_hits.groupby("cluster"):
            given = tests.columns(members[cluster], {t: nulls[t] for t in near["trait"].unique()})
            genes = list(read_hit_genes(source, near, with_missing=False))
            for trait, columns in given.items():
                found = dict(iter(near[near["trait"] == trait].groupby("gene_id")))
                by_gene = {
                    gene.gene_id: candidates(gene, found[gene.gene_id], nulls[trait])
                    for gene in genes
                    if gene.gene_id in found
                }
                rows += [(trait, *row) for row in _admitted(Disclosure(columns), by_gene)]
        return rows

    placed = hits.merge(clusters[["gene_id", "cluster"]])
    rows = [row for group in cohort.by_contig(placed) for row in rows_of(*group)]
    table = pd.DataFrame(rows, None, [*PAIR, "kind", "label"], object)
    types = {"groups": "str", "positions": float}
    return {
        kind: table.loc[table["kind"] == kind, [*PAIR, "label"]]
        .astype(dict.fromkeys(PAIR, "str") | {"label": types.get(kind, int)})
        .rename(columns={"label": label})
        for kind, label in LABELS.items()
    }


def _admitted(
    disclosure: Disclosure, by_gene: Mapping[str, Mapping[str, Labelled]]
) -> Iterator[tuple[str, str, Any]]:
    for kind in LABELS:
        for gene_id, kinds in by_gene.items():
            labels, columns = kinds[kind]
            yield from ((gene_id, kind, label) for label in labels[disclosure.admit(columns)])


def _without_each_driver(
    gene: GeneScores | None, null: NullModel, methods: Sequence[str]
) -> Labelled:
    """Return the drivers' numbers, and samples x drivers of the gene's score without each.

    A driver's carriers keep the score of their next variant.
    """
    numbers, columns = [], [sparse.csc_array((len(null.analysed), 0))]
    if gene and methods:
        design = variant_design(gene)
        carried = as_matrix(design._replace(values=np.ones(len(design.values))))
        for number in np.unique([n for m in methods for n in driver_candidates(gene, null, m)]):
            carries = carried[:, [number]].toarray()[:, 0] > 0
            if (carries & null.analysed[gene.samples]).sum() >= FEWEST_SHARED:
                others = np.where(design.columns == number, 0, design.values)
                left = np.where(
                    carries, np.maximum.reduceat(others, design.offsets[:-1]), gene.values
                )
                numbers.append(number)
                columns.append(as_columns(single_column(gene.samples, left), null.analysed))
    return np.array(numbers, int), sparse.hstack(columns, format="csc")
