"""The best score that a variant's annotations allow: the posterior mean of its hidden impairment.

It restates the generative model of `rvflow.simulate.annotations`, and sums over a grid of the
hidden value. `check_calibration` fails if the two have drifted apart.
"""

from collections.abc import Mapping

import numpy as np
from scipy.special import expit, logit, softmax

from rvflow.formats.columns import MISSENSE, PLOF
from rvflow.simulate.annotations import SPLICING_FRACTIONS
from rvflow.simulate.scenario import Scenario

Columns = Mapping[str, np.ndarray]
UNIT = (np.arange(100) + 0.5) / 100
NORMAL = np.linspace(-5, 5, 101)


def _fit(seen: np.ndarray, expected: np.ndarray | float, sd: float) -> np.ndarray:
    """Variants x grid: the log likelihood of one noisy view."""
    return -0.5 * ((seen[:, None] - expected) / sd) ** 2


def _log_odds(values: np.ndarray) -> np.ndarray:
    return logit(values.clip(3e-5, 1 - 3e-5))  # the columns have four decimals


def _of_plof(columns: Columns, _: Scenario) -> np.ndarray:
    return softmax(8 * np.log(UNIT) + _fit(columns["CADD_raw"], 2.1 + 3 * UNIT, 0.9), 1) @ UNIT


def _of_missense(columns: Columns, scenario: Scenario) -> np.ndarray:
    views = [
        (-0.25 * np.log10(np.maximum(columns["MAF"], 1e-6) / 1e-4), 1.0),
        (-(_log_odds(columns["sift_score"]) + 1) / 1.5, 1.2),
        (_log_odds(columns["polyphen_score"]) / 1.5, 1.1),
        (_log_odds(columns["condel_score"]), 1.0),
        (_log_odds(columns["PrimateAI_score"]) / 0.7, 1.0),
        ((_log_odds(columns["alphamissense"]) + 0.7) / 1.6, 0.6),
    ]
    impairment = expit(2.2 * NORMAL + logit(scenario.missense_impairment))
    fits = _fit(columns["CADD_raw"], 1.8 + 3 * impairment, 0.9)
    return softmax(fits + sum(_fit(seen, NORMAL, sd) for seen, sd in views), 1) @ impairment


def _of_others(columns: Columns, scenario: Scenario) -> np.ndarray:
    splicing, fraction = np.append(0, UNIT), SPLICING_FRACTIONS[scenario.noncoding]
    fits = np.log(np.where(splicing > 0, fraction / len(UNIT), 1 - fraction))
    fits = fits + _fit(columns["CADD_raw"], 0.6 + 3 * splicing, 0.9)
    fits += _fit(_log_odds(columns["AbSplice_DNA"]), 4 * splicing - 6, 1)
    fits += _fit(_log_odds(columns["SpliceAI_delta_score"]), 6 * splicing - 4.5, 1)
    if scenario.noncoding != "regulation":
        return softmax(fits, 1) @ splicing
    changes = softmax(_fit(columns["DeepSEA_PC_3"] / 4, NORMAL, 0.25) - NORMAL**2 / 2, 1)
    worse = np.maximum(splicing[:, None], expit(4 * np.abs(NORMAL) - 7))
    return (softmax(fits, 1) @ worse * changes).sum(axis=1)


def posterior_mean(columns: Columns, scenario: Scenario) -> np.ndarray:
    is_plof, is_missense = columns[PLOF] > 0, columns[MISSENSE] > 0
    means = np.empty(len(is_plof))
    for rows, of_class in [
        (is_plof, _of_plof),
        (is_missense & ~is_plof, _of_missense),
        (~is_plof & ~is_missense, _of_others),
    ]:
        means[rows] = of_class({name: values[rows] for name, values in columns.items()}, scenario)
    return means


def check_calibration(means: np.ndarray, true: np.ndarray) -> None:
    """In each tenth of the scores, the mean error is within five standard errors of 0."""
    for errors in np.array_split((true - means)[np.argsort(means)], 10):
        if abs(errors.mean()) > 5 * errors.std() / np.sqrt(len(errors)) + 1e-3:
            raise SystemExit(
                "best_score.py no longer describes the simulator. Bring it up to date."
            )
