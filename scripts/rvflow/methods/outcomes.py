"""What a method reports for one gene and trait: a test's result, or why it was not run."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, get_type_hints

import pandas as pd

from rvflow.store.frames import save_frame

NO_CARRIER = "no carrier has the trait"
EXPLAINED = "the covariates explain who carries"


class Outcome(NamedTuple):
    trait: str
    gene_id: str
    method: str
    mask: str
    test: str
    n: int = 0
    n_variants: int = 0
    n_carriers: int = 0
    log_p: float = math.nan
    beta: float = math.nan
    se: float = math.nan
    note: str = ""


def save_outcomes(path: Path, outcomes: Iterable[Outcome]) -> None:
    table = pd.DataFrame(outcomes, columns=Outcome._fields).astype(get_type_hints(Outcome))
    save_frame(path, "test table", table)
