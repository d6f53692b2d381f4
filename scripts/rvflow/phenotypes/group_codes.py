"""Whether a covariate's numbers name groups, as those of centres and batches do."""

import re

import numpy as np
import pandas as pd

ALWAYS_GROUPS, MOST_NUMBERED_GROUPS, MOST_CODED_GROUPS = 10, 30, 100
FEWEST_PER_GROUP = 10  # on average
YEARS = range(1850, 2200)
GROUP_WORDS = (
    "cent(re|er)|site|clinic|hospital|region|country|batch|plate|array|chip|platform|cohort|study|"
    "tranche|ethnicity|ethnic_background|race|group"
)
# Or UK Biobank's fields for the assessment centre, the ethnic background and the batch.
GROUP_NAME = re.compile(
    rf"(.*[\W_])?({GROUP_WORDS})[\W_]?(id|code|no|number)?|(f\.|p)?(54|21000|22000)([-.]\d\.\d|_i\d)?"
)


def names_groups(name: str, values: np.ndarray) -> bool:
    """Whether a slope through the values would be meaningless.

    Doubt favours groups: their indicators also adjust for any slope, at little cost.
    """
    known = values[~np.isnan(values)]
    if (known[:1000] % 1 != 0).any() or (known % 1 != 0).any():
        return False
    levels = pd.unique(known)
    if len(levels) < 3:  # a slope through two levels is their indicator
        return False
    if GROUP_NAME.fullmatch(name.casefold()):
        return True
    if len(known) < FEWEST_PER_GROUP * len(levels):
        return False
    lowest, span = levels.min(), np.ptp(levels)
    is_numbered = lowest in (0, 1) and span < MOST_NUMBERED_GROUPS
    is_coded = lowest > max(10 * span, 100) and int(lowest) not in YEARS
    return bool(
        len(levels) <= ALWAYS_GROUPS
        or is_numbered
        or (is_coded and len(levels) <= MOST_CODED_GROUPS)
    )
