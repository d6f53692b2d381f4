"""The declaration of the tests of Monti et al."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from rvflow.config.declaration import Declaration, SetRecord
from rvflow.config.prose import ACAT_PAPER, joined, paper
from rvflow.config.settings import setting


@dataclass(frozen=True)
class MontiSettings:
    masks: tuple[Literal["plof", "missense", "splice", "rbp"], ...] = setting(
        (), "Any of plof, missense, splice and rbp; by default all that have their annotations"
    )
    threshold: float = setting(0.1, "Follow up a mask with a score test this small", gt=0, le=1)
    rlrt: bool = setting(True, "Follow up by the RLRT; false uses score tests, as Clarke et al. do")
    min_eaf: float = setting(0.0, "As for burden_skat; Clarke et al. use 50", ge=0)
    min_impact: float = setting(0.8, "An amino acid needs a variant of this impact", gt=0, le=1)
    min_splice_score: float = setting(0.1, "A splice variant has this SpliceAI score", gt=0, le=1)
    min_rbp_effect: float = setting(0.25, "An RBP variant changes binding by this", gt=0, le=1)
    rbp_annotations: tuple[str, ...] = setting(
        (), "Signed changes in binding; by default DeepRiPe's eight, on the gene's strand"
    )
    collapse_by_root: bool = setting(
        False, "Collapse the square roots of the weights, as the authors' code does"
    )
    null_draws: int = setting(
        250_000, "Draws behind each null distribution of the RLRT, at least", ge=20_000, le=10**8
    )
    own_null_below: float = setting(1e-5, "A gene this significant gets its own null", ge=0, le=1)
    random_seed: int = setting(0, "Decides the draws", ge=0, lt=2**31)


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
