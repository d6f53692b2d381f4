"""The declaration of STAAR-O."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from rvflow.config.declaration import Declaration, SetRecord
from rvflow.config.prose import joined, paper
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


class Method(Declaration):
    """STAAR-O, which weights each variant by the genome-wide ranks of its annotations."""

    label, colour, rank = "STAAR", "green", 60
    references = paper("Li et al. 2020", "Nat Genet 52:969", "10.1038/s41588-020-0676-4")
    settings = StaarSettings
    needs_quantiles = True
    relative_cost = 8

    def job_settings(self, chosen: Any) -> dict[str, Any]:
        settings = super().job_settings(chosen)
        if settings["annotations"] is None:
            settings["annotations"] = chosen.deeprvat.annotations
        return settings

    def annotations_named(self, chosen: Any) -> list[str]:
        return [*(chosen.staar.annotations or []), *names_in(*chosen.staar.masks.values())]

    def n_tests(self, chosen: Any) -> int:
        return 1000 if chosen.staar.every_part else 70

    def methods_text(self, record: SetRecord) -> Iterator[str]:
        if masks := record.masks.get(self.name):
            yield f"STAAR-O (Li et al. 2020) was applied to the groups {joined(masks)}."
