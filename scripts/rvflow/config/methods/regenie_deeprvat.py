"""The declaration of DeepRVAT's test as REGENIE runs it."""

from collections.abc import Iterator

from rvflow.config.declaration import Declaration, SetRecord
from rvflow.config.prose import REGENIE_PAPER


class Method(Declaration):
    """REGENIE's test of each gene's impairment score, which it reads as a dosage."""

    label, colour, rank = "DeepRVAT in REGENIE", "sky blue", 30
    references = REGENIE_PAPER
    tests_scores = runs_in_regenie = True

    def methods_text(self, record: SetRecord) -> Iterator[str]:
        yield "The scores were tested in REGENIE (Mbatchou et al. 2021)."
