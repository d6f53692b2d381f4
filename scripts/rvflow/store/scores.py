"""Gene impairment scores, kept only for carriers, as their rise above everyone else's."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rvflow.store.records import load_record, save_record


@dataclass(frozen=True)
class GeneScores:
    """One gene's scores for its carriers, and what each of their variants scores alone."""

    gene_id: str
    n_variants: int
    baseline: float  # a non-carrier's score: 0, unless the scale is the original one
    # For each carrier:
    samples: np.ndarray  # rows of the genotype store's sample list, ascending
    values: np.ndarray
    sizes: np.ndarray  # how many variants they carry
    # For each of those variants in turn:
    variants: np.ndarray  # its number within the gene
    weights: np.ndarray  # the allele count times the variant's own score, by the carrier's fold


@dataclass(frozen=True)
class _ScoreBlock:
    gene_ids: list[str]
    n_variants: list[int]
    baselines: list[float]
    offsets: np.ndarray
    samples: np.ndarray
    values: np.ndarray
    sizes: np.ndarray
    variants: np.ndarray
    weights: np.ndarray
    store_tag: str = ""


@dataclass(frozen=True)
class _Origin:
    store_tag: str = ""


def scored_store(path: Path) -> str:
    """Return the tag of the store that was scored. It is empty in older files."""
    return load_record(path, "scores", _Origin).store_tag


def save_scores(path: Path, genes: list[GeneScores], store_tag: str = "") -> None:
    """Write a block of genes. `store_tag` identifies the store that was scored."""

    def joined(name: str, dtype: type) -> np.ndarray:
        return np.concatenate([np.empty(0, dtype), *(getattr(g, name) for g in genes)], dtype=dtype)

    block = _ScoreBlock(
        gene_ids=[gene.gene_id for gene in genes],
        n_variants=[gene.n_variants for gene in genes],
        baselines=[gene.baseline for gene in genes],
        offsets=np.cumsum([0, *(len(gene.samples) for gene in genes)]),
        samples=joined("samples", np.int32),
        values=joined("values", np.float32),
        sizes=joined("sizes", np.int32),
        variants=joined("variants", np.int32),
        weights=joined("weights", np.float32),
        store_tag=store_tag,
    )
    save_record(path, "scores", block)


def load_scores(path: Path) -> Iterator[GeneScores]:
    """Yield the scores of each gene in a file, in the order in which they were written."""
    block, stop = load_record(path, "scores", _ScoreBlock), 0
    for index, gene_id in enumerate(block.gene_ids):
        people = slice(block.offsets[index], block.offsets[index + 1])
        entries = slice(stop, stop := stop + int(block.sizes[people].sum()))
        yield GeneScores(
            *(gene_id, block.n_variants[index], block.baselines[index]),
            *(block.samples[people], block.values[people], block.sizes[people]),
            *(block.variants[entries], block.weights[entries]),
        )
