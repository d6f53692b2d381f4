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
Carriers = tuple[np.ndarray, np.ndarray]  # sample numbers, and scores less the non-carrier's


@dataclass(frozen=True)
class GeneModel:
    """The rare-variant predictors that one model adds to the baseline."""

    name: str
    hits: pd.DataFrame  # a row for each trait, and gene that predicts it
    carriers: Mapping[str, Carriers]  # by gene ID

    def columns(self, trait: str, n_samples: int) -> tuple[pd.DataFrame, sparse.csr_array]:
        """Return the IDs and names of the trait's genes, and their scores as samples x genes."""
        genes = self.hits[(self.hits["trait"] == trait) & self.hits["gene_id"].isin(self.carriers)]
        by_gene = [(np.empty(0, int), np.empty(0)), *(self.carriers[g] for g in genes["gene_id"])]
        samples, values = map(np.concatenate, zip(*by_gene, strict=True))
        offsets = np.cumsum([len(people) for people, _ in by_gene])
        matrix = sparse.csc_array((values, samples, offsets), shape=(n_samples, len(genes)))
        matrix.eliminate_zeros()
        return genes[["gene_id", "gene_name"]], sparse.csr_array(matrix)


def learned_model(hits: pd.DataFrame, score_files: Iterable[Path]) -> GeneModel:
    """Return the model that takes DeepRVAT's score of each gene in `hits`."""
    wanted = set(hits["gene_id"])
    genes = (gene for path in score_files for gene in load_scores(path) if gene.gene_id in wanted)
    carriers = {gene.gene_id: (gene.samples.copy(), gene.values.astype(float)) for gene in genes}
    return GeneModel(DEEPRVAT, hits, carriers)


def burden_models(
    hits: pd.DataFrame, source: GeneSource, names: Sequence[str] | None
) -> list[GeneModel]:
    """Return a model for each annotation, which takes a person's worst value in each hit gene.

    Without `names`, the annotations are those of USUAL_BURDENS that are available.
    """
    if names is None:
        names = [name for name in USUAL_BURDENS if name in source.available]
    carriers: dict[str, dict[str, Carriers]] = {name: {} for name in names}
    genes = hits.drop_duplicates("gene_id")
    for gene in source.read(genes, names, with_missing=False, with_absent=True):
        for name in names:
            carriers[name][gene.gene_id] = gene.genotypes.samples, _burden(gene, name)
    return [GeneModel(burden_name(name), hits, by_gene) for name, by_gene in carriers.items()]


def burden_name(annotation: str) -> str:
    """Return the name of an annotation's model, such as max(is_plof)."""
    return f"{'min' if annotation == SIFT else 'max'}({annotation})"


def _burden(gene: Gene, name: str) -> np.ndarray:
    """Return each carrier's worst value, less the non-carrier's, which is 0, or 1 for SIFT.

    A carrier without an annotated variant counts as a non-carrier.
    """
    values, starts = gene.columns[name][gene.genotypes.columns], gene.genotypes.offsets[:-1]
    worst = (
        np.fmin.reduceat(values, starts) - 1 if name == SIFT else np.fmax.reduceat(values, starts)
    )
    return np.nan_to_num(worst)
