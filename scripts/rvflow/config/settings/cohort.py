"""The settings that allow for relatives and for mixed ancestry."""

from dataclasses import dataclass

from rvflow.config.settings import setting

KINSHIP_THRESHOLD = 0.0442


@dataclass(frozen=True)
class PruningSettings:
    """A variant that is commoner, or more often missing, in one ancestry can give a false
    association. A set that analyses all ancestries together leaves such variants out, as Monti et
    al. 2022 do. This needs the top-level section `ancestry`, and has nothing to do with pruning by
    linkage disequilibrium.

        pruning: {against: EUR, p: 1e-6}
    """

    enabled: bool = setting(
        True,
        "Whether such variants are left out. It has no effect in a set that analyses one ancestry.",
    )
    min_probability: float = setting(
        0.5,
        "For these comparisons, a person belongs to an ancestry if their probability of it is "
        "above this.",
        ge=0.5,
        lt=1,
    )
    against: str | None = setting(
        None,
        "The ancestry whose allele frequencies each of the others is compared with. By default it "
        "is the largest.",
    )
    p: float = setting(
        1e-5,
        "A variant is left out if Fisher's exact test of its frequency, or of its missing calls, "
        "gives a p-value below this.",
        gt=0,
        lt=1,
    )
    max_missing: float = setting(
        0.1,
        "A variant is left out for its missing calls only if, in some ancestry, more than this "
        "fraction of them is missing.",
        ge=0,
        le=1,
    )
