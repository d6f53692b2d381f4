"""The settings that choose which variants are tested."""

from dataclasses import dataclass

from rvflow.config.settings import setting


@dataclass(frozen=True)
class VariantFilter:
    """These limits decide which variants qualify for the set's tests, in every method. A method's
    masks then choose among the qualifying variants.

        variants: {max_maf: 0.01, min_cadd: null}
    """

    max_maf: float = setting(
        0.001,
        "A variant qualifies if its minor allele frequency (MAF) is below this, both among the "
        "people analysed and in `external_MAF` if you have that annotation.",
        gt=0,
        le=1,
    )
    min_cadd: float | None = setting(
        5.0,
        "A variant qualifies if its `CADD_PHRED` is above this or unknown. `null` turns the "
        "filter off. It is also off if you have no CADD scores, or if `deeprvat.annotations` is a "
        "list without CADD.",
        ge=0,
    )
