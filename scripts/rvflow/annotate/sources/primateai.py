"""Looks up PrimateAI 0.2."""

import pandas as pd

from rvflow.annotate.lookup import OURS, PREFERRED, MissenseLookup
from rvflow.annotate.score_files import ScoreFile
from rvflow.formats.columns import PRIMATEAI
from rvflow.formats.tables.reader import as_text


class PrimateAi(MissenseLookup):
    """A source of scores for the gene's amino-acid change, if possible on the gene's strand."""

    columns = (PRIMATEAI,)

    def fields(self, file: ScoreFile) -> list[str]:
        return [
            file.need(name) for name in ("primateDL_score", "refAA", "altAA", "strand_1pos_0neg")
        ]

    def values(self, file: ScoreFile, found: pd.DataFrame) -> pd.DataFrame:
        score, old, new, strand = (found[field] for field in self.fields(file))
        is_same_strand = (as_text(strand) == "1") == (found[OURS + "strand"] == "+")
        values = pd.DataFrame({PRIMATEAI: file.numbers(score, found), PREFERRED: is_same_strand})
        return values[self.same_change(found, old, new)]


SOURCE = PrimateAi
