"""Recognising numbers such as -9 and 999, which surveys write in place of a missing value."""

import numpy as np

ROUND_CODES = [-9, -99, -999, -9999]
HIGH_CODES = [999, 9999, 99999, 999999]
# UK Biobank's, such as -1 for "do not know", -3 for "prefer not to answer", -10 for "less than one".
BIOBANK_CODES = [-1, -2, -3, -6, -7, -10, -11, -13, -17, -21, -23, -27, -121, -313, -818]
MOST_CODES = 6  # in one column, where they are none of the known ones
STEPS_OF_A_SCALE = 4
LEAST_BELOW_ZERO = 0.1  # of the people on a short scale


def likely_codes(values: np.ndarray, names_groups: bool = False) -> list[int]:
    """Return the numbers in a column that stand apart from its measurements, as codes do.

    If the numbers are names of groups, as `names_groups` says, high ones are not suspected.
    """
    largest = np.fmax.reduce(values, initial=0)
    negatives = values[values < 0]
    is_round = np.isin(negatives, ROUND_CODES)
    suspects = [code for code in ROUND_CODES if code in negatives[is_round]]
    if _are_all_codes(negatives[~is_round], values, largest):
        suspects += [int(code) for code in np.unique(negatives[~is_round])[::-1]]
    if largest in HIGH_CODES and not names_groups:
        others = values[~np.isin(values, HIGH_CODES)]
        usual_largest = np.fmax.reduce(others, initial=0)
        suspects += [code for code in HIGH_CODES if code > 2 * usual_largest and code in values]
    if not suspects:
        return []
    others = values[~np.isin(values, suspects)]

    def stands_out(code: int) -> bool:
        """Tell whether the code is far more frequent than any value near it."""
        _, neighbours = np.unique(
            others[np.abs(others - code) <= abs(code) / 3], return_counts=True
        )
        return (values == code).sum() > 3 * neighbours.max(initial=0)

    return list(filter(stands_out, suspects))


def _are_all_codes(negatives: np.ndarray, values: np.ndarray, largest: float) -> bool:
    """Tell whether the negatives look like codes: a few whole numbers in a column of amounts."""
    if len(negatives) == 0 or (negatives % 1 != 0).any():
        return False
    distinct = np.unique(negatives)[::-1]
    are_few = len(distinct) <= min(MOST_CODES, len(negatives) / 2)
    if not (are_few or np.isin(distinct, BIOBANK_CODES).all()):
        return False
    others = values[values >= 0]
    return others.min(initial=largest) < largest and not _is_scale(negatives, others)


def _is_scale(negatives: np.ndarray, others: np.ndarray) -> bool:
    """Tell whether the values run through zero in even steps, either far or about symmetrically."""
    distinct = np.unique(negatives)[::-1]
    if (others % 1 != 0).any() or others.min() > -distinct[0]:
        return False
    n_steps = np.cumprod(distinct == distinct[0] * np.arange(1, len(distinct) + 1)).sum()
    # Answers that are numbered from 1 have no zero, and a scale without one is symmetric.
    farthest = -distinct[-1] * (2 if others.min() == 0 else 1)
    is_balanced = (
        n_steps == len(distinct) > 1
        and others.max() <= farthest
        and len(negatives) >= LEAST_BELOW_ZERO * (len(negatives) + len(others))
    )
    return bool(n_steps >= STEPS_OF_A_SCALE or is_balanced)
