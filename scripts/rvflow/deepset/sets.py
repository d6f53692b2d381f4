"""The distinct variant sets that people carry.

Set 0 is the non-carrier's. Set v + 1 is variant v alone. Sets of several variants follow.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class VariantSets:
    """Which set each carrier has, and which variants make up the sets of several."""

    of_carrier: np.ndarray  # each carrier's set
    member_offsets: np.ndarray  # of the sets with several variants
    members: np.ndarray  # their variants, each as the number of the set of it alone


def variant_sets(offsets: np.ndarray, variants: np.ndarray, n_variants: int) -> VariantSets:
    """Number the carriers' sets. Each carrier of several variants gets a new one.

    Carrier i has `variants[offsets[i]:offsets[i + 1]]`, which must be at least one.
    """
    sizes = np.diff(offsets)
    several = sizes > 1
    return VariantSets(
        of_carrier=np.where(several, n_variants + np.cumsum(several), variants[offsets[:-1]] + 1),
        member_offsets=np.concatenate([[0], np.cumsum(sizes[several])]),
        members=variants[np.repeat(several, sizes)] + 1,
    )
