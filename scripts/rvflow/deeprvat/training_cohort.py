"""Recognising the people who trained a model in a store that has since lost or gained some."""

import hashlib

import numpy as np
import pandas as pd

from rvflow.runtime.errors import InputError
from rvflow.store.genotypes import Store

N_VARIANTS = 2000
MOST_ALLELES = 10
LEAST_CALLS = 200  # a sketch of fewer would say too much about each
N_BITS = 512
# Sketches of unrelated cohorts agree in half of their bits. This is five standard errors more.
LEAST_AGREEMENT = 0.61


def sketch_carriers(store: Store) -> str:
    """Return a similarity hash of who carries which rare variant, or "" if there are too few.

    Each bit is the majority vote of the hashes of all sampled calls, so it names nobody.
    """
    variants = store.variants(["pos", "alt_count"])
    positions = variants.loc[variants["alt_count"] <= MOST_ALLELES, "pos"].astype(np.int64)
    # Chosen by a hash of the position, so that similar stores choose the same variants.
    chosen = pd.util.hash_pandas_object(positions, index=False).nsmallest(N_VARIANTS).sort_index()
    if chosen.empty:
        return ""
    calls = store.read(chosen.index.to_numpy(), with_missing=False).tocoo()
    if calls.nnz < LEAST_CALLS:
        return ""
    pairs = zip(positions[chosen.index[calls.row]], store.samples[calls.col], strict=True)
    hashes = b"".join(hashlib.sha512(f"{pos} {sample}".encode()).digest() for pos, sample in pairs)
    votes = np.unpackbits(np.frombuffer(hashes, np.uint8)).reshape(-1, N_BITS)
    return np.packbits(votes.mean(axis=0) > 0.5).tobytes().hex()


def check_other_carriers(trained_on: str, store: Store) -> None:
    """Refuse a model without its folds if this store holds much of the cohort that it sketches."""
    if not trained_on or not (sketch := sketch_carriers(store)):
        return
    agreement = 1 - (int(trained_on, 16) ^ int(sketch, 16)).bit_count() / N_BITS
    if agreement >= LEAST_AGREEMENT:
        raise InputError(
            f"Many of the people in {store.path} trained the pretrained model, so without its folds "
            "the tests would be inflated. Give per_person/folds.tsv of the set that made it as "
            "`trained_people`. If a withdrawal erased that file, train the model again."
        )
