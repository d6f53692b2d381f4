"""What a method reports for one gene and trait: a test's result, or why it was not run."""

import math
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, get_type_hints

import pandas as pd

from rvflow.store.frames import load_frame, save_frame

NO_CARRIER = "no carrier has the trait"
EXPLAINED = "the covariates explain who carries"
# Such a test has its result, and counts. Its row is only under per_person.
TOO_LIKE = "withheld, as it differs from another test by a few people"
# A test counts towards its gene's p-value, is a part of one that does, or is a part that is run
# only for promising genes.
COUNTS, PART, FOLLOW_UP = "counts", "part", "follow_up"
KIND = "test table"
OUTCOMES_PER_BATCH = 50_000


class Outcome(NamedTuple):
    """One test of a mask for one trait, or a `note` on why there is none.

    `n` counts the people with the trait, and `log_p` is a natural logarithm.
    """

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
    role: str = COUNTS
    # Of an RLRT, whose p-value may have to wait for those of the other genes.
    statistic: float = math.nan
    dof: int = 0
    spectrum: object = None


def as_table(outcomes: Iterable[Outcome]) -> pd.DataFrame:
    """Return a table with a row for each outcome and a column for each field.

    It is built in batches, since a table's row takes far less memory than a tuple.
    """
    remaining, tables = iter(outcomes), list[pd.DataFrame]()
    while (batch := list(islice(remaining, OUTCOMES_PER_BATCH))) or not tables:
        tables.append(pd.DataFrame(batch, columns=Outcome._fields).astype(get_type_hints(Outcome)))
    return pd.concat(tables, ignore_index=True)


def save_outcomes(path: Path, outcomes: pd.DataFrame) -> None:
    """Write a table of outcomes as Parquet."""
    save_frame(path, KIND, outcomes)


def load_outcomes(paths: Sequence[Path], filters: Any = None) -> pd.DataFrame:
    """Read several files of outcomes as one table. `filters` are pyarrow's, and choose rows."""
    return pd.concat([load_frame(path, KIND, None, filters) for path in paths], ignore_index=True)
