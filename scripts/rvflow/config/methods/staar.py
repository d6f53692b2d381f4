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
    """The method `staar` is STAAR-O (Li et al. 2020). It runs burden, SKAT and ACAT-V tests of each
    mask, weighted by each annotation in turn, and combines their p-values. A variant's weight is
    the percentile of its annotation among all annotated variants.

        staar:
          annotations: [CADD_raw, alphamissense]
    """

    annotations: tuple[str, ...] | None = setting(
        None,
        "The annotations that weight the variants. By default they are those of "
        "`deeprvat.annotations`.",
    )
    low_is_damaging: tuple[str, ...] = setting(
        (SIFT,),
        "The annotations for which a lower value means more damage. They are ranked in reverse.",
    )
    masks: dict[str, str] = setting(
        {},
        "Your own masks, each as `NAME: FORMULA`. They replace the five default ones: pLoF, "
        "missense, disruptive missense, pLoF or disruptive missense, and synonymous.",
    )
    every_part: bool = setting(
        False,
        "Whether `tests.tsv.gz` also lists the six tests under each single annotation, and not "
        "only their combinations.",
    )
    min_eaf: float = setting(
        0.0,
        "The expected allele frequency filter, which works as `burden_skat.min_eaf` does. Clarke "
        "et al. use 50.",
        ge=0,
    )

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
