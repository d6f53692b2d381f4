"""The declaration of DeepRVAT's test. The settings of its training are in `config/settings/`."""

from collections.abc import Iterator

from rvflow.config.declaration import Declaration, SetRecord


class Method(Declaration):
    """A score test of each gene's impairment score."""

    label, colour, rank = "DeepRVAT", "blue", 10
    tests_scores = True
    seconds_per_score_mb = 0.005

    def methods_text(self, record: SetRecord) -> Iterator[str]:
        yield "Each gene's impairment score was tested for association with each trait."
