"""The form in which the network sees an allele frequency."""

import numpy as np


def maf_transform(maf: np.ndarray) -> np.ndarray:
    """Return (p (1 - p))^-1/2, with the floor that DeepRVAT's published weights were trained on."""
    return (maf * (1 - maf) + 1e-8) ** -0.5
