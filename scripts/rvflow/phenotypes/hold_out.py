"""Choosing the test people of a prediction. Nothing else in the set sees their traits."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.formats.tables.id_lists import read_id_list
from rvflow.phenotypes.people import FEWEST_PEOPLE, Selection
from rvflow.phenotypes.relatives import families, most_unrelated
from rvflow.runtime.errors import InputError, listing

HELD_OUT, RELATED = "held out to test predictions", "related to someone held out"


def hold_out(
    selection: Selection,
    pairs: np.ndarray,
    test_people: Sequence[Path],
    test_share: float | None,
    random_seed: int,
) -> np.ndarray:
    """Take the test people, and then their relatives, out of `selection`.

    They are those on the lists `test_people`, or else the fraction `test_share` of the families.
    `pairs` is related pairs x 2 sample numbers. Those without a test person are returned, so that
    no test person joins a family's training fold.
    """
    samples = selection.samples
    if test_share is None:
        chosen = np.any([read_id_list(Path(path), samples) for path in test_people], axis=0)
        remedy = (
            f"Check {listing(test_people)}. The genotypes have IDs such as {listing(samples[:3])}."
        )
    else:
        chosen = _family_draws(samples, pairs, random_seed) < test_share
        remedy = "Change `prediction: {test_share: ...}`."
    chosen &= selection.included
    tested = most_unrelated(pairs, chosen)  # the bootstrap takes them as independent
    if tested.sum() < FEWEST_PEOPLE:
        raise InputError(f"Only {tested.sum()} of the set's people are {HELD_OUT}. {remedy}")
    selection.narrow(HELD_OUT, ~tested, remedy)
    related = chosen & ~tested
    related[pairs[tested[pairs].any(axis=1)]] = True
    if (related & selection.included).any():
        selection.narrow(RELATED, ~related, remedy)
    return pairs[~tested[pairs].any(axis=1)]


def _family_draws(samples: pd.Index, pairs: np.ndarray, seed: int) -> np.ndarray:
    """Return a uniform number for each sample, which depends only on their family's first ID."""
    first_ids = samples.to_series().groupby(families(pairs, len(samples))).transform("min")
    digests = (hashlib.blake2b(f"test {seed} {name}".encode(), digest_size=8) for name in first_ids)
    return np.array([int.from_bytes(digest.digest()) / 2**64 for digest in digests])
