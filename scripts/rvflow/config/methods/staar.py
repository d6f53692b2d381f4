"""The settings of STAAR-O."""

from dataclasses import dataclass

from rvflow.config.settings import check_distinct, setting
from rvflow.formats.columns import SIFT
from rvflow.formats.formulas import names_in


@dataclass(frozen=True)
class StaarSettings:
    annotations: tuple[str, ...] | None = setting(
        None, "Those that weight variants; by default the inputs of DeepRVAT"
    )
    low_is_damaging: tuple[str, ...] = setting((SIFT,), "Annotations that are ranked in reverse")
    masks: dict[str, str] = setting({}, "Formulas by name, in place of the paper's five groups")
    every_part: bool = setting(False, "Also list each annotation's own six tests")
    min_eaf: float = setting(0.0, "As for burden_skat; Clarke et al. use 50", ge=0)

    def __post_init__(self) -> None:
        names_in(*self.masks.values())
        check_distinct(annotations=self.annotations or ())
