"""Looks up CADD in its files of SNVs and of indels, with or without its annotations."""

import pandas as pd

from rvflow.annotate.lookup import Lookup
from rvflow.annotate.score_files import ScoreFile
from rvflow.formats.columns import CADD


class Cadd(Lookup):
    """A source of CADD's raw and PHRED-scaled scores, which are the same for every gene."""

    columns = CADD

    def fields(self, file: ScoreFile) -> list[str]:
        return [file.need("RawScore"), file.need("PHRED")]

    def values(self, file: ScoreFile, found: pd.DataFrame) -> pd.DataFrame:
        numbers = [file.numbers(found[field], found) for field in self.fields(file)]
        return pd.DataFrame(dict(zip(CADD, numbers, strict=True)), found.index)


SOURCE = Cadd
