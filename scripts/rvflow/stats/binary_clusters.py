"""Clusters of carriers whose variants are in LD or alike under a kernel, for a binary trait.

A cluster's scores do not lie along one line, so their sum of squares has no simple null
distribution. A small cluster's outcomes are listed. A larger one's are drawn, from a mixture of
risks that are tilted towards the tail, and weighted back. The draws are seeded, and good to about a
tenth.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import expit, logit, logsumexp

ONE_LINE = 0.95  # a group counts as a line with this fraction of its variance along its direction
LINKED = 0.1  # the cosine from which two groups' directions join them
MOST_LISTED, MOST_DRAWN = 11, 1500  # people in a cluster
MOST_CLUSTERS_DRAWN = 6
N_DIRECTIONS, DRAWS_PER_TILT, UNTILTED_FRACTION = 6, 100, 0.15
REACHES = np.array([0.3, 0.6, 1.05])  # of the statistic


def tangled_clusters(
    z: sparse.csr_array, weights: np.ndarray, leaders: np.ndarray, lengths: np.ndarray
) -> list[np.ndarray]:
    """Return the rows of `z` in each cluster whose outcomes should be drawn or listed.

    `z` is the weighted design, people x columns. For each person, `weights` has the trait's
    variance, `leaders` the column that names their group, and `lengths` the signed length of their
    row. The clusters to draw come first, and each kind is in order of falling variance.
    """
    rows, n_groups = np.arange(len(leaders)), z.shape[1]
    directions = sparse.csr_array((weights * lengths, (leaders, rows)), (n_groups, len(rows))) @ z
    norms = np.sqrt((directions * directions).sum(axis=1))
    directions = sparse.diags_array(1 / np.maximum(norms, 1e-300)) @ directions
    variances = np.bincount(leaders, weights * lengths**2, n_groups)
    # By one step of the power method, norms / variances is about the fraction along the direction.
    is_bent = norms**2 < ONE_LINE * variances**2
    _, cluster = connected_components(abs(directions @ directions.T) > LINKED, directed=False)
    is_tangled = (np.bincount(cluster) > 1) | (np.bincount(cluster, is_bent) > 0)
    # The mean that stands in for a missing call is too small to matter.
    matters = (weights > 0) & (np.abs(lengths) > 0.05 * np.abs(lengths).max())
    order = np.argsort(-np.bincount(cluster, variances), kind="stable")
    clusters = [rows[matters & (cluster[leaders] == number)] for number in order[is_tangled[order]]]
    drawn = [each for each in clusters if MOST_LISTED < len(each) <= MOST_DRAWN]
    return drawn[:MOST_CLUSTERS_DRAWN] + [each for each in clusters if 1 < len(each) <= MOST_LISTED]


def squared_lengths(
    z: np.ndarray, risks: np.ndarray, statistic: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the values that |z'(y - risks)|^2 can take, and their chances.

    `z` is one cluster's people x columns, and y is 1 for a case, with the chances `risks`. The
    distribution is accurate up to `statistic`.
    """
    # An order that the people's IDs have no say in.
    order = np.lexsort([(z @ np.sqrt(np.arange(z.shape[1]) + 2)).round(7), logit(risks).round(7)])
    z, risks = z[order], risks[order]
    if len(z) <= MOST_LISTED:
        outcomes = 1.0 * (np.arange(2 ** len(z))[:, None] >> np.arange(len(z)) & 1)
        chances = np.where(outcomes, risks, 1 - risks).prod(axis=1)
    else:
        tilts = _tilts(z, risks, statistic)
        counts = np.full(len(tilts), DRAWS_PER_TILT)
        counts[0] = UNTILTED_FRACTION * counts.sum()
        tilted = np.repeat(expit(logit(risks) + tilts), counts, axis=0)
        outcomes = 1.0 * (np.random.default_rng(0).random(tilted.shape) < tilted)
        log_ratios = outcomes @ tilts.T - np.log1p(risks * np.expm1(tilts)).sum(axis=1)
        chances = np.exp(-logsumexp(log_ratios + np.log(counts), axis=1))
    return (((outcomes - risks) @ z) ** 2).sum(axis=1), chances / chances.sum()


def _tilts(z: np.ndarray, risks: np.ndarray, statistic: float) -> np.ndarray:
    """Return tilts x people of changes in log odds: none, along directions, and in all risks."""
    examples = z[np.linspace(0, len(z) - 1, N_DIRECTIONS).astype(int)]
    directions = np.vstack([examples, examples @ z.T * risks * (1 - risks) @ z])
    along = directions @ z.T / np.linalg.norm(directions, axis=1, keepdims=True)
    squares = (z * z).sum(axis=1)
    pulls = np.vstack([along, -along, [squares, -squares]])
    targets = np.outer(np.ones(len(pulls)), np.sqrt(REACHES * statistic))
    targets[-2:] = REACHES * statistic / 2
    pulls = np.repeat(pulls, len(REACHES), axis=0)
    low, high = np.zeros((len(pulls), 1)), 20 / np.abs(pulls).max(axis=1, keepdims=True)
    for _ in range(12):
        strength = (low + high) / 2
        means = (pulls * (expit(logit(risks) + strength * pulls) - risks)).sum(axis=1)
        is_short = (means < targets.ravel())[:, None]
        low, high = np.where(is_short, strength, low), np.where(is_short, high, strength)
    return np.vstack([np.zeros(len(z)), strength * pulls])
