"""The settings that allow for relatives and for mixed ancestry."""

from dataclasses import dataclass

from rvflow.config.settings import setting

KINSHIP_THRESHOLD = 0.0442


@dataclass(frozen=True)
class PruningSettings:
    enabled: bool = setting(True, "Prune when `ancestry` is given and the set analyses all")
    min_probability: float = setting(
        0.5, "A person belongs to an ancestry above this", ge=0.5, lt=1
    )
    against: str | None = setting(None, "The ancestry to compare with; by default the largest")
    p: float = setting(1e-5, "Prune below this p-value of Fisher's exact test", gt=0, lt=1)
    max_missing: float = setting(
        0.1, "Calls are selectively missing only above this share of an ancestry", ge=0, le=1
    )
