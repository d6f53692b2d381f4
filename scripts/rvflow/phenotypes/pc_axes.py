"""Checking that a cohort's principal components lie on the axes of the reference samples."""

from collections.abc import Sequence
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.runtime.errors import InputError, listing

MOST_PCS_FLIPPED, MOST_PEOPLE = 6, 20_000
TAIL_DOF = 4  # of Student's t, so that admixed people count for little
FEWEST_MOVED, LEAST_GAIN_IN_SE = 5, 4


def check_signs(
    reference: Path, names: Sequence[str], known: np.ndarray, labels: np.ndarray, cohort: np.ndarray
) -> None:
    """Refuse PCs that fit the reference's groups clearly better with some signs reversed.

    A reversal counts only if it moves people to other groups. `known` is reference samples x PCs,
    with their groups in `labels`. `cohort` is people x PCs, and `names` are those of the PCs.
    """
    groups = pd.DataFrame(known).groupby(labels)
    centres, variances = groups.mean().to_numpy(), groups.var().to_numpy()
    # Small groups give noisy spreads, so each is averaged with that of all groups.
    spreads = np.sqrt((variances + variances.mean(axis=0)) / 2) + 1e-6 * np.ptp(known)
    telling = np.argsort(-centres.std(axis=0) / spreads.mean(axis=0))[:MOST_PCS_FLIPPED]
    centres, spreads = centres[:, telling], spreads[:, telling]
    people = cohort[np.lexsort(cohort.T)][:: len(cohort) // MOST_PEOPLE + 1, telling]

    def log_densities(signs: Sequence[int]) -> np.ndarray:
        """Return people x groups of log densities, with these signs on the PCs."""
        return _log_density((people * signs)[:, None] - centres, spreads)

    choices = list(product((1, -1), repeat=len(telling)))
    best = max(choices, key=lambda signs: log_densities(signs).max(axis=1).sum())
    given, flipped = log_densities(choices[0]), log_densities(best)
    moved = flipped.argmax(axis=1) != given.argmax(axis=1)
    if moved.sum() < FEWEST_MOVED:
        return
    # An admixed cohort lies between groups, and a wrong sign may happen to bring it nearer to one.
    gains = flipped.max(axis=1) - np.maximum(
        given.max(axis=1), _as_admixed(people, centres, spreads)
    )
    if gains.mean() > LEAST_GAIN_IN_SE * gains.std() / np.sqrt(len(gains)):
        wrong = listing(names[column] for column in sorted(telling[np.array(best) < 0]))
        raise InputError(
            f"The cohort's PCs fit the groups of {reference} clearly better with the sign of {wrong} "
            f"reversed, which changes the ancestry of {moved.mean():.1%} of its people. Project the "
            f"cohort onto the reference samples' PCs, or multiply {wrong} by -1. If a plot of both "
            "shows that the signs agree, set `ancestry: {check_signs: false}`."
        )


def _log_density(offsets: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """Return the log density of Student's t, up to a constant. The last axis is the PCs."""
    distances = ((offsets / spreads) ** 2).sum(axis=-1)
    tails = (TAIL_DOF + offsets.shape[-1]) / 2 * np.log1p(distances / TAIL_DOF)
    return -tails - np.log(spreads).sum(axis=-1)


def _as_admixed(people: np.ndarray, centres: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """Return each person's highest log density as a mixture of two groups, in any proportion."""
    best = np.full(len(people), -np.inf)
    for one, other in combinations(range(len(centres)), 2):
        spread = (spreads[one] + spreads[other]) / 2
        line = (centres[other] - centres[one]) / spread
        length = max(np.linalg.norm(line), np.sqrt(2 * np.pi))
        fraction = np.clip((people - centres[one]) / spread @ line / length**2, 0, 1)
        offsets = people - centres[one] - np.outer(fraction, line * spread)
        # The density is spread along the whole line, where a group's is all at one place.
        best = np.maximum(best, _log_density(offsets, spread) - np.log(length / np.sqrt(2 * np.pi)))
    return best


def check_one_space(
    reference: Path, known: np.ndarray, labels: np.ndarray, cohort: np.ndarray
) -> None:
    """Refuse PCs of another analysis, which would give confident and meaningless ancestries.

    The arguments are those of `check_signs`.
    """
    groups = pd.DataFrame(known).groupby(labels)
    spread = np.sqrt(((known - groups.transform("mean").to_numpy()) ** 2).sum(axis=1).mean())
    distances = np.min(
        [np.linalg.norm(cohort - centre, axis=1) for centre in groups.mean().to_numpy()], axis=0
    )
    if len(cohort) == 0 or np.quantile(distances, 0.1) > 5 * spread:
        raise InputError(
            f"Hardly anyone's PCs lie near a group of {reference}, so the two sets of PCs cannot be "
            "on the same axes. Project the cohort onto the reference samples' PCs."
        )
    # A cohort's own PCA is centred on it. A projection is so only if it has the reference's make-up.
    is_centred = (np.abs(cohort.mean(axis=0)) < 0.1 * cohort.std(axis=0)).all()
    if is_centred and not 0.7 < cohort[:, 0].std() / known[:, 0].std() < 1.4:
        raise InputError(
            f"The cohort's PCs are centred on itself, so they cannot be on the same axes as those of "
            f"{reference}. Project the cohort onto the reference samples' PCs."
        )
