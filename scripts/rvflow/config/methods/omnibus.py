"""The declaration of the omnibus test."""

from collections.abc import Iterator

from rvflow.config.declaration import Declaration, SetRecord
from rvflow.config.prose import ACAT_PAPER


class Method(Declaration):
    """DeepRVAT's test, combined with two kernel tests that the learned scores weight."""

    label, colour, rank = "Omnibus", "black", 20
    references = ACAT_PAPER
    tests_scores = True
    seconds_per_score_mb = 0.1

    def methods_text(self, record: SetRecord) -> Iterator[str]:
        yield (
            "The omnibus was a Cauchy combination (Liu et al. 2019) of the impairment score's test "
            "and two kernel tests weighted by the variants' scores."
        )
