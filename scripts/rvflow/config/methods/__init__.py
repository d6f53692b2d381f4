"""The association methods."""

from dataclasses import dataclass
from typing import Any

from rvflow.config.methods.burden_skat import BurdenSkatSettings
from rvflow.config.methods.monti import MontiSettings
from rvflow.config.methods.staar import StaarSettings

SCORE_METHODS = ["deeprvat", "omnibus"]  # those that test the learned scores
REGENIE_SCORES, REGENIE_SETS = "regenie_deeprvat", "regenie_burden_skat"


@dataclass(frozen=True)
class NoSettings:
    pass


METHOD_SETTINGS: dict[str, Any] = {
    "burden_skat": BurdenSkatSettings,
    "staar": StaarSettings,
    "monti": MontiSettings,
}
