"""The genome-wide distribution of each annotation, for methods that weight variants by rank."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.formats.columns import NOT_SCORES
from rvflow.store.annotations import annotation_files, annotation_names
from rvflow.store.frames import load_frame, save_frame
from rvflow.units.genes import check_annotations_exist

KIND = "quantile table"
MOST_QUANTILES = 100_000


def annotations_to_rank(names: Sequence[str] | None, available: list[str]) -> list[str]:
    """Return these names, which must be available, or for None every annotation that is a score."""
    check_annotations_exist(names or [], available)
    return [n for n in available if n not in NOT_SCORES] if names is None else list(names)


def as_ranked(name: str, values: np.ndarray) -> np.ndarray:
    """Return the values to sort by. A change in binding matters by its size, whatever its sign."""
    return (np.abs(values) if name.startswith("DeepRipe") else values).astype(np.float32)


def write_quantiles(path: Path, annotations: Path, *name_lists: Sequence[str] | None) -> None:
    """Write a column for each annotation in the lists, with its sorted values across the genome.

    Values are thinned evenly to MOST_QUANTILES. None in place of a list stands for every score.
    """
    available, table = annotation_names(annotations), {}
    wanted = (name for names in name_lists for name in annotations_to_rank(names, available))
    for name in dict.fromkeys(wanted):
        pieces = [load_frame(f, "annotation table", [name]) for f in annotation_files(annotations)]
        values = np.sort(as_ranked(name, pd.concat(pieces)[name].dropna().to_numpy(float)))
        n = min(len(values), MOST_QUANTILES)
        table[name] = pd.Series(values[((np.arange(n) + 0.5) * len(values) / n).astype(int)])
    save_frame(path, KIND, pd.DataFrame(table))


def load_quantiles(path: Path) -> dict[str, np.ndarray]:
    """Read the sorted values of each annotation, by its name."""
    return {name: values.dropna().to_numpy() for name, values in load_frame(path, KIND).items()}
