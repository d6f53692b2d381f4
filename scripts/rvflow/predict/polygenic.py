"""Computing the polygenic scores of all traits, in one pass over a file of genotypes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.formats.dosages import Dosages
from rvflow.runtime.progress import progress
from rvflow.store.polygenic import PolygenicScores

LARGEST_BLOCK = 128
MOST_BATCHES, VARIANTS_PER_BATCH = 16, 2048


def score_file(
    call_format: str,
    files: Sequence[Path],
    weights: pd.DataFrame,
    traits: Sequence[str],
    samples: pd.Index,
) -> PolygenicScores:
    """Return what one genotype file adds to each score, as traits x samples.

    `weights` are the file's rows of what `match_scoring_files` gives. A missing call counts as the
    mean of the others, and between whole copies a score is linear. A person whom the file lacks
    gets NaN for the traits that have a variant in it.
    """
    rows, variant = np.unique(weights["row"], return_inverse=True)
    trait = pd.Index(traits).get_indexer(weights["trait"])
    w0, w1, w2 = (weights[name].to_numpy() for name in ("w0", "w1", "w2"))
    # The score is w0, plus a slope for each copy, plus a bend for the second copy.
    slopes, bends = np.zeros((2, len(rows), len(traits)), np.float32)
    np.add.at(slopes, (variant, trait), w1 - w0)
    np.add.at(bends, (variant, trait), w2 - 2 * w1 + w0)
    fewest = min(16 + 4 * len(traits), LARGEST_BLOCK)  # else the sums cost more than the reading

    dosages = Dosages(call_format, [files])
    columns = dosages.columns(samples)[0]
    present = columns >= 0

    totals = np.bincount(trait, w0, len(traits))[:, None]
    n_batches = min(len(rows) // VARIANTS_PER_BATCH + 1, MOST_BATCHES)
    for batch in progress(np.array_split(np.arange(len(rows)), n_batches), "batches of variants"):
        wanted = pd.DataFrame({"file": 0, "row": rows[batch]})
        total = np.zeros((len(traits), present.sum()))
        for block, values in dosages.read(wanted, columns[None, present], fewest):
            places = batch[block]
            if (bent := bends[places].any(axis=1)).any():
                total += bends[places[bent]].T @ _filled(np.maximum(values[bent] - 1, 0))
            total += slopes[places].T @ _filled(values)
        totals = totals + total
    scores = np.full((len(traits), len(samples)), np.nan)
    scores[:, present] = totals
    # A file that holds none of a trait's variants need not hold every person.
    scores[~np.isin(np.arange(len(traits)), trait)] = 0
    return PolygenicScores(list(traits), scores)


def _filled(values: np.ndarray) -> np.ndarray:
    """Replace the NaNs of variants x people with each variant's mean, in place."""
    for dosages in values:
        if len(missing := np.flatnonzero(np.isnan(dosages))):
            dosages[missing] = 0
            dosages[missing] = dosages.sum() / max(len(dosages) - len(missing), 1)
    return values
