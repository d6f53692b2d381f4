"""The form in which the network sees an allele frequency."""

import numpy as np


def maf_transform(maf: np.ndarray) -> np.ndarray:
    """(p (1 - p))^-1/2, with upstream's floor, on which its published weights were trained."""
    return (maf * (1 - maf) + 1e-8) ** -0.5
