"""Polygenic scores of one genotype file, and the weights that they are computed from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.store.frames import load_frame, save_frame
from rvflow.store.records import load_record, save_record

WEIGHTS, SCORES = "polygenic weights", "polygenic scores"


@dataclass(frozen=True)
class PolygenicScores:
    """What the variants of one genotype file add to each trait's polygenic score."""

    traits: list[str]
    values: np.ndarray  # traits x samples, NaN for people whom the genotypes lack


def save_weights(path: Path, weights: pd.DataFrame) -> None:
    """Write the matched weights, sorted by genotype file and by the variant's row in it."""
    save_frame(path, WEIGHTS, weights.sort_values(["file", "row"], kind="stable"))


def load_weights(path: Path, file: int) -> pd.DataFrame:
    """Read the weights of the variants in the genotype file with this number."""
    return load_frame(path, WEIGHTS, filters=[("file", "==", file)])


def save_polygenic(path: Path, scores: PolygenicScores) -> None:
    save_record(path, SCORES, scores)


def sum_of_files(paths: Sequence[Path]) -> dict[str, np.ndarray]:
    """Add up the files' scores, and return for each trait an array with a value per sample."""
    totals: dict[str, np.ndarray] = {}
    for path in paths:
        part = load_record(path, SCORES, PolygenicScores)
        for trait, values in zip(part.traits, part.values, strict=True):
            totals[trait] = totals.get(trait, 0) + values
    return totals
