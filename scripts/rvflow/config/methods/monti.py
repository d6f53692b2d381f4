"""The declaration of the tests of Monti et al."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from rvflow.config.declaration import Declaration, SetRecord
from rvflow.config.prose import ACAT_PAPER, joined, paper
from rvflow.config.settings import setting


@dataclass(frozen=True)
class MontiSettings:
    """The method `monti` runs the collapsing and kernel tests of Monti et al. 2022. Each mask first
    gets fast score tests. A promising one is then followed up by a restricted likelihood ratio test
    (RLRT), whose null distribution is simulated.

        monti:
          masks: [plof, missense]
          min_impact: 0.9
    """

    masks: tuple[Literal["plof", "missense", "splice", "rbp"], ...] = setting(
        (),
        "The masks to test, from `plof`, `missense`, `splice` and `rbp` (variants that change the "
        "binding of RNA-binding proteins). By default, every mask whose annotations you have is "
        "tested.",
    )
    threshold: float = setting(
        0.1,
        "A mask is followed up if one of its score tests has a p-value of at most this.",
        gt=0,
        le=1,
    )
    rlrt: bool = setting(
        True,
        "Whether the follow-up uses the RLRT. With `false` it uses score tests, as Clarke et al. "
        "do. Binary and skewed traits always get score tests.",
    )
    min_eaf: float = setting(
        0.0,
        "The expected allele frequency filter, which works as `burden_skat.min_eaf` does. Clarke "
        "et al. use 50.",
        ge=0,
    )
    min_impact: float = setting(
        0.8,
        "The `missense` mask takes the variants at each amino acid where some variant has at "
        "least this impact. The impact is the mean of 1 - SIFT and PolyPhen.",
        gt=0,
        le=1,
    )
    min_splice_score: float = setting(
        0.1, "The `splice` mask takes the variants with at least this SpliceAI score.", gt=0, le=1
    )
    min_rbp_effect: float = setting(
        0.25,
        "The `rbp` mask takes the variants that change the predicted binding of some protein by "
        "at least this, in either direction.",
        gt=0,
        le=1,
    )
    rbp_annotations: tuple[str, ...] = setting(
        (),
        "The annotations that hold those changes in binding, with their signs. By default they "
        "are DeepRiPe's eight, on the gene's strand.",
    )
    collapse_by_root: bool = setting(
        False,
        "Whether the collapsing tests use the square roots of the variants' weights, as the "
        "authors' code does, instead of the weights themselves.",
    )
    null_draws: int = setting(
        250_000,
        "The least number of simulated statistics to which each null distribution of the RLRT is "
        "fitted.",
        ge=20_000,
        le=10**8,
    )
    own_null_below: float = setting(
        1e-5,
        "A test whose p-value is below this, under the null distribution pooled over all genes, "
        "gets a null distribution simulated for its gene alone.",
        ge=0,
        le=1,
    )
    random_seed: int = setting(0, "The seed of those simulations.", ge=0, lt=2**31)


class Method(Declaration):
    """Collapsing and kernel tests, whose RLRTs get a null distribution pooled over all genes."""

    label, colour, rank = "Monti et al.", "purple", 70
    references = (
        paper("Monti et al. 2022", "Nat Commun 13:5332", "10.1038/s41467-022-32864-2") | ACAT_PAPER
    )
    settings = MontiSettings
    pools_genes = True

    def annotations_named(self, chosen: Any) -> list[str]:
        return list(chosen.monti.rbp_annotations)

    def methods_text(self, record: SetRecord) -> Iterator[str]:
        settings, masks = record.settings[self.name], record.masks.get(self.name)
        if not masks:
            return
        rlrt = "restricted likelihood ratio tests where residuals were normal"
        yield (
            "The collapsing and kernel tests of Monti et al. 2022 were applied to the masks "
            f"{joined(masks)}, and score tests below {settings['threshold']:g} were "
            f"followed up by {rlrt if settings['rlrt'] else 'further score tests'}."
        )
        if joint := [mask for mask in masks if mask in ("missense", "splice")]:
            yield (
                f"In that follow-up, {joined(joint)} variants were also tested jointly with pLoF "
                "variants, and the two p-values got a Cauchy combination (Liu et al. 2019)."
            )
