"""Looks up frequencies in gnomAD's sites VCFs, or in any VCF with a frequency in INFO."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.annotate.lookup import Lookup, info_field, info_numbers
from rvflow.annotate.score_files import ScoreFile
from rvflow.annotate.source import Genome
from rvflow.formats.columns import EXTERNAL_MAF
from rvflow.runtime.errors import InputError


class Gnomad(Lookup):
    """A source of the minor allele frequency, from the ALT frequency in the INFO key `field`."""

    columns = (EXTERNAL_MAF,)

    def __init__(self, genome: Genome, files: Sequence[Path], field: str, pass_only: bool) -> None:
        super().__init__(genome, files)
        self._field, self._pass_only = field, pass_only

    def fields(self, file: ScoreFile) -> list[str]:
        return [file.need("FILTER"), info_field(file, self._field)]

    def values(self, file: ScoreFile, found: pd.DataFrame) -> pd.DataFrame:
        frequency = info_numbers(file, found, self._field)
        if ((frequency < 0) | (frequency > 1)).any():
            raise InputError(
                f"{self._field} in {file.path} reaches {np.nanmax(frequency):g}, so it is not a "
                "frequency. Set `field` to one such as AF."
            )
        passes = found[file.need("FILTER")].isin(["PASS", "."]).to_numpy() | (not self._pass_only)
        values = pd.DataFrame({EXTERNAL_MAF: np.minimum(frequency, 1 - frequency)}, found.index)
        return values[passes]


SOURCE = Gnomad
