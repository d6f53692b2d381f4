"""Which fold left each person out. It is kept apart from the model, which can then be shared."""

from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.errors import InputError
from rvflow.formats.result_tables import write_table
from rvflow.formats.tables import Table, as_text


def save_folds(path: Path, samples: pd.Index, fold_of_sample: np.ndarray) -> None:
    table = pd.DataFrame({"sample": samples, "fold": fold_of_sample + 1})
    write_table(path, table[fold_of_sample >= 0], for_reading_back=True)


def load_folds(path: Path, samples: pd.Index, n_folds: int) -> np.ndarray:
    """From 0, and -1 for a person whom the table lacks."""
    table = Table(path, ["fold"])
    if not ((ids := table.find("sample")) and (column := table.find("fold"))):
        raise InputError(f"{path} lacks the columns sample and fold. Give a run's folds.tsv.")
    rows = table.read([ids, column])
    folds = pd.Series(table.numbers(rows[column]) - 1, rows.index)
    why = f"is not one of the model's {n_folds} folds. Give the folds.tsv that was made with it."
    table.reject(rows[column], ~folds.isin(range(n_folds)), why)
    table.reject(rows[ids], rows[ids].duplicated(), "occurs twice. Keep one row per person.")
    return folds.set_axis(as_text(rows[ids])).reindex(samples, fill_value=-1).to_numpy(int)
