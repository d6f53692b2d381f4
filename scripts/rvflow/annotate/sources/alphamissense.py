"""Looks up AlphaMissense."""

import pandas as pd

from rvflow.annotate.lookup import OURS, PREFERRED, MissenseLookup
from rvflow.annotate.score_files import ScoreFile
from rvflow.formats.columns import ALPHAMISSENSE
from rvflow.formats.genomes.gene_ids import unversioned


class AlphaMissense(MissenseLookup):
    """A source of scores for the gene's amino-acid change, if possible in its chosen transcript."""

    columns = (ALPHAMISSENSE,)

    def fields(self, file: ScoreFile) -> list[str]:
        return [
            file.need(name) for name in ("am_pathogenicity", "protein_variant", "transcript_id")
        ]

    def values(self, file: ScoreFile, found: pd.DataFrame) -> pd.DataFrame:
        score, change, transcript = (found[field] for field in self.fields(file))
        is_chosen = unversioned(transcript) == unversioned(found[OURS + "transcript_id"])
        values = pd.DataFrame({ALPHAMISSENSE: file.numbers(score, found), PREFERRED: is_chosen})
        return values[self.same_change(found, change.str[:1], change.str[-1:])]


SOURCE = AlphaMissense
