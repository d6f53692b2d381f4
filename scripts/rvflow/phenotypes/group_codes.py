"""Telling whether a covariate's numbers name groups, as those of centres and batches do."""

import re

import numpy as np
import pandas as pd

ALWAYS_GROUPS, MOST_NUMBERED_GROUPS, MOST_CODED_GROUPS = 10, 30, 100
FEWEST_PER_GROUP = 10  # on average
YEARS = range(1850, 2200)
LEAST_JUMP = 500  # between runs of codes, as from 1004 to 2001
GROUP_WORDS = (
    "cent(re|er)|site|clinic|hospital|region|country|batch|plate|array|chip|platform|cohort|study|"
    "tranche|ethnicity|ethnic_background|race|group|band|category"
)
# Or UK Biobank's fields for the assessment centre, the ethnic background and the batch. Either
# may be followed by a field's number and instance, as in `centre_f54_0_0`.
GROUP_NAME = re.compile(
    rf"((.*_)?({GROUP_WORDS})_?(id|code|no|number)?|(.*_[fp]_?|[fp]_?)?(54|21000|22000))(_[fi]?\d+)*"
)
AMOUNT_NAME = re.compile(
    r"(n|num|number)_.*|(.*_)?"
    r"(age(2|sq)?|count|years|months|weeks|days|hours|minutes|duration|distance|dose|score)(_.*)?"
)
PREPOSITION = re.compile("_(at|in|to|from|of|per|since)_")


def names_groups(name: str, values: np.ndarray) -> bool:
    """Tell from a covariate's name and values whether a slope through them would be meaningless.

    Doubt favours groups: their indicators also adjust for any slope, at little cost.
    """
    known = values[~np.isnan(values)]
    if (known[:1000] % 1 != 0).any() or (known % 1 != 0).any():
        return False
    levels = pd.unique(known)
    if len(levels) < 3:  # a slope through two levels is their indicator
        return False
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", name).casefold()
    is_amount = AMOUNT_NAME.fullmatch(words)
    # `age_group` names groups, but `days_in_hospital` does not.
    if GROUP_NAME.fullmatch(words) and not (is_amount and PREPOSITION.search(words)):
        return True
    if is_amount or len(known) < FEWEST_PER_GROUP * len(levels):
        return False
    lowest, span = levels.min(), np.ptp(levels)
    is_numbered = lowest in (0, 1) and span < MOST_NUMBERED_GROUPS
    gaps = np.diff(np.sort(levels))
    is_in_runs = np.median(gaps) == 1 and gaps.max() >= LEAST_JUMP
    is_coded = is_in_runs or (lowest > max(10 * span, 100) and int(lowest) not in YEARS)
    return bool(
        len(levels) <= ALWAYS_GROUPS
        or is_numbered
        or (is_coded and len(levels) <= MOST_CODED_GROUPS)
    )
