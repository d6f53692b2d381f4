"""The exact test of Hardy-Weinberg equilibrium."""

from functools import lru_cache

import numpy as np
from scipy.special import gammaln


@lru_cache(maxsize=4096)
def hwe_p(n_hom_ref: int, n_het: int, n_hom_alt: int) -> float:
    """The two-sided p-value, without the mid-p adjustment."""
    n = n_hom_ref + n_het + n_hom_alt
    minor = 2 * min(n_hom_ref, n_hom_alt) + n_het
    hets = np.arange(minor % 2, minor + 1, 2)
    hom_minor = (minor - hets) // 2
    log_weights = hets * np.log(2) - gammaln(
        [hets + 1, hom_minor + 1, n - hets - hom_minor + 1]
    ).sum(0)
    weights = np.exp(log_weights - log_weights.max())
    as_extreme = log_weights <= log_weights[n_het // 2] + 1e-7  # ties survive rounding
    return float(weights[as_extreme].sum() / weights.sum())
