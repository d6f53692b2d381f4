"""Gene impairment scores, kept only for carriers. Everyone else scores 0."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rvflow.store.records import load_record, save_record


@dataclass(frozen=True)
class GeneScores:
    gene_id: str
    n_variants: int
    samples: np.ndarray  # rows of the genotype store's sample list, ascending
    values: np.ndarray


@dataclass(frozen=True)
class _ScoreBlock:
    gene_ids: list[str]
    n_variants: np.ndarray
    offsets: np.ndarray
    samples: np.ndarray
    values: np.ndarray


def save_scores(path: Path, genes: list[GeneScores]) -> None:
    block = _ScoreBlock(
        gene_ids=[gene.gene_id for gene in genes],
        n_variants=np.array([gene.n_variants for gene in genes], np.int64),
        offsets=np.cumsum([0, *(len(gene.samples) for gene in genes)]),
        samples=np.concatenate([np.empty(0, np.int32), *(gene.samples for gene in genes)]),
        values=np.concatenate([np.empty(0, np.float32), *(gene.values for gene in genes)]),
    )
    save_record(path, "scores", block)


def load_scores(path: Path) -> Iterator[GeneScores]:
    block = load_record(path, "scores", _ScoreBlock)
    for index, gene_id in enumerate(block.gene_ids):
        span = slice(block.offsets[index], block.offsets[index + 1])
        n_variants = int(block.n_variants[index])
        yield GeneScores(gene_id, n_variants, block.samples[span], block.values[span])
