"""Each variant's hidden impairment, and annotations that are noisy views of it."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from rvflow.formats.columns import DEEPRIPE, DEEPRIPE_PLUS
from rvflow.simulate.scenario import Scenario

# The fraction that change splicing, among variants that are neither pLoF nor missense.
SPLICING_FRACTIONS = {"little": 0.04, "splicing": 0.25, "regulation": 0.04}
RBP_FRACTION = 0.006  # of the variants change a given protein's binding


def simulate_annotations(
    rng: np.random.Generator,
    is_plof: np.ndarray,
    is_missense: np.ndarray,
    maf: np.ndarray,
    scenario: Scenario,
) -> tuple[np.ndarray, pd.DataFrame]:
    """Draw each variant's impairment, from 0 to 1, and a table of annotations that reflect it.

    The table has a row for each variant, and the DeepRVAT inputs that rvflow does not compute
    itself.
    """
    n = len(maf)

    def noise(sd: float = 1.0) -> np.ndarray:
        return rng.normal(0, sd, n)

    def of_missense(values: np.ndarray) -> np.ndarray:
        return np.where(is_missense, values, np.nan)

    # Selection keeps damaging variants rare.
    damage = noise() - 0.25 * np.log10(np.maximum(maf, 1e-6) / 1e-4)
    splicing = np.where(
        ~is_plof & ~is_missense & (rng.random(n) < SPLICING_FRACTIONS[scenario.noncoding]),
        rng.random(n),
        0,
    )
    impairment = np.select(
        [is_plof, is_missense],
        [rng.beta(9, 1, n), expit(2.2 * damage + logit(scenario.missense_impairment))],
        splicing,
    )
    cadd = 0.6 + 3.0 * impairment + 1.2 * is_missense + 1.5 * is_plof + noise(0.9)
    columns = {
        "CADD_raw": cadd,
        "CADD_PHRED": np.maximum(7 * cadd + 1, 0),
        "sift_score": of_missense(expit(-1.5 * (damage + noise(1.2)) - 1)),
        "polyphen_score": of_missense(expit(1.5 * (damage + noise(1.1)))),
        "condel_score": of_missense(expit(damage + noise(1.0))),
        **{f"DeepSEA_PC_{number}": noise(7 - number) for number in range(1, 7)},
        "PrimateAI_score": of_missense(expit(0.7 * (damage + noise(1.0)))),
        "AbSplice_DNA": expit(-6 + 4 * splicing + noise()),
        **{track: noise(0.03) for track in DEEPRIPE_PLUS},
        "SpliceAI_delta_score": expit(-4.5 + 6 * splicing + noise()),
        "alphamissense": of_missense(expit(1.6 * (damage + noise(0.6)) - 0.7)),
    }
    # A stream of its own, so that these columns change no other draw.
    [later_rng] = rng.spawn(1)
    binds = later_rng.random((len(DEEPRIPE), n)) < RBP_FRACTION * (1 + 20 * splicing)
    effects = later_rng.normal(0, 0.03, binds.shape) + binds * later_rng.uniform(
        -0.7, 0.7, binds.shape
    )
    columns |= dict(zip(DEEPRIPE, effects, strict=True))
    if scenario.noncoding == "regulation":
        # A large change of chromatin impairs, whatever its sign, and CADD does not see it.
        change = later_rng.normal(size=n)
        columns["DeepSEA_PC_3"] = 4 * (change + later_rng.normal(0, 0.25, n))
        impairment = np.fmax(impairment, ~is_plof * ~is_missense * expit(4 * np.abs(change) - 7))
    return impairment, pd.DataFrame(columns).round(4).astype(np.float32)
