"""Each model's rare-variant predictors: learned scores or burdens of the discovered genes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from rvflow.formats.columns import (
    ABSPLICE,
    ALPHAMISSENSE,
    CADD_PHRED,
    PLOF,
    POLYPHEN,
    PRIMATEAI,
    SIFT,
    SPLICEAI,
)
from rvflow.store.scores import load_scores
from rvflow.units.genes import Gene, GeneSource

BASELINE, DEEPRVAT = "baseline", "deeprvat"
USUAL_BURDENS = [PLOF, CADD_PHRED, SIFT, POLYPHEN, ALPHAMISSENSE, PRIMATEAI, SPLICEAI, ABSPLICE]
Carriers = tuple[np.ndarray, np.ndarray]  # samples, and how far each is from a non-carrier


@dataclass(frozen=True)
class GeneModel:
    name: str
    hits: pd.DataFrame  # the traits and genes that it takes
    carriers: Mapping[str, Carriers]

    def columns(self, trait: str, n_samples: int) -> tuple[pd.DataFrame, sparse.csr_array]:
        """The trait's genes, and samples x those genes."""
        genes = self.hits[(self.hits["trait"] == trait) & self.hits["gene_id"].isin(self.carriers)]
        own = [(np.empty(0, int), np.empty(0)), *(self.carriers[g] for g in genes["gene_id"])]
        samples, values = map(np.concatenate, zip(*own, strict=True))
        offsets = np.cumsum([len(people) for people, _ in own])
        matrix = sparse.csc_array((values, samples, offsets), shape=(n_samples, len(genes)))
        matrix.eliminate_zeros()
        return genes[["gene_id", "gene_name"]], sparse.csr_array(matrix)


def learned_model(hits: pd.DataFrame, score_files: Iterable[Path]) -> GeneModel:
    wanted = set(hits["gene_id"])
    genes = (gene for path in score_files for gene in load_scores(path) if gene.gene_id in wanted)
    carriers = {gene.gene_id: (gene.samples.copy(), gene.values.astype(float)) for gene in genes}
    return GeneModel(DEEPRVAT, hits, carriers)


def burden_models(
    hits: pd.DataFrame, source: GeneSource, names: Sequence[str] | None
) -> list[GeneModel]:
    if names is None:
        names = [name for name in USUAL_BURDENS if name in source.available]
    carriers: dict[str, dict[str, Carriers]] = {name: {} for name in names}
    genes = hits.drop_duplicates("gene_id")
    for gene in source.read(genes, names, with_missing=False, with_absent=True):
        for name in names:
            carriers[name][gene.gene_id] = gene.genotypes.samples, _burden(gene, name)
    return [GeneModel(burden_name(name), hits, own) for name, own in carriers.items()]


def burden_name(annotation: str) -> str:
    return f"{'min' if annotation == SIFT else 'max'}({annotation})"


def _burden(gene: Gene, name: str) -> np.ndarray:
    """A person without an annotated variant is a non-carrier, who has 0, or 1 for SIFT."""
    values, starts = gene.columns[name][gene.genotypes.columns], gene.genotypes.offsets[:-1]
    worst = (
        np.fmin.reduceat(values, starts) - 1 if name == SIFT else np.fmax.reduceat(values, starts)
    )
    return np.nan_to_num(worst)
