"""Predicts how a variant changes the binding of RNA-binding proteins, with DeepRiPe."""

from pathlib import Path

import pandas as pd

from rvflow.annotate.networks.deepripe import LONGEST_ALT, VARIANT_AT, WINDOW, DeepRipe
from rvflow.annotate.networks.deepripe_tracks import PAPERS_TRACKS
from rvflow.annotate.source import Genome, Source
from rvflow.annotate.windows import differences, windows_of
from rvflow.formats.columns import DEEPRIPE, DEEPRIPE_PLUS


class DeepRipeScores(Source):
    """A source of ALT's binding minus REF's on eight tracks, in two forms.

    The DEEPRIPE columns read the gene's strand. The DEEPRIPE_PLUS columns read the plus strand, and
    are for SNVs only.
    """

    columns = (*DEEPRIPE_PLUS, *DEEPRIPE)
    rows_per_chunk, rows_per_batch = 50_000, 1000

    def __init__(self, genome: Genome, weights: Path) -> None:
        self._genome, self._network = genome, DeepRipe(weights, PAPERS_TRACKS)

    def applies_to(self, rows: pd.DataFrame) -> pd.Series:
        return rows["alt"].str.len() <= LONGEST_ALT

    def annotate(self, rows: pd.DataFrame) -> pd.DataFrame:
        # The published DeepRVAT weights saw plus-strand scores, and only for SNVs.
        snvs = rows[(rows["ref"].str.len() == 1) & (rows["alt"].str.len() == 1)]
        both = pd.concat([snvs.assign(strand="+"), rows])
        scores = differences(
            self._network.binding, *windows_of(self._genome, both, VARIANT_AT, WINDOW)
        )
        on_plus = pd.DataFrame(scores[: len(snvs)], snvs.index, DEEPRIPE_PLUS)
        return pd.DataFrame(scores[len(snvs) :], rows.index, DEEPRIPE).join(on_plus)


SOURCE = DeepRipeScores
